//! Settings are checked once, across fields.

use crate::support::*;

#[test]
fn a_bad_setting_is_named_with_its_range() {
    let cases = [
        (seats(0), "seats", "from 1 to 1000"),
        (seats(1001), "seats", "from 1 to 1000"),
        (seats(2).tick_rate(0), "tick_rate", "from 1 to 1000"),
        (seats(2).tick_rate(1001), "tick_rate", "from 1 to 1000"),
        (seats(2).checksum_interval(0), "checksum_interval", "from 1 to"),
        (seats(2).silence_timeout(ms(999)), "silence_timeout", "from 1s to"),
        (seats(2).build_id("x".repeat(129)), "build_id", "from 0 to 128"),
        (seats(2).delay_policy(DelayPolicy::Fixed(0)), "delay_policy", "from 1 to"),
        // The rest are wrong only beside another setting.
        (seats(2).min_delay(9).max_delay(8), "min_delay", "from 1 to 8"),
        (seats(2).start_delay(16), "start_delay", "from 2 to 15"),
        (seats(2).max_ticks_ahead(14), "max_ticks_ahead", "from 15 to"),
        (seats(2).history_frames(50).resync_frames(51), "resync_frames", "from 0 to 50"),
        (seats(2).max_waiting_bytes(1000), "max_waiting_bytes", "from 16388 to"),
        (seats(2).command_bytes_per_second(29), "command_bytes_per_second", "from 30 to"),
        (seats(2).tickets([0, 1, 2].map(ticket)), "seats", "from 3 to 1000"),
        (seats(2).tickets([0, 0].map(ticket)), "tickets", "twice"),
    ];
    for (config, field, range) in cases {
        let error = config.build().unwrap_err();
        assert_eq!(error.field(), field);
        assert!(error.to_string().contains(field) && error.to_string().contains(range), "{error}");
    }
}

#[test]
fn a_bad_client_setting_is_named_with_its_range() {
    let error = ClientConfig::builder(ticket(0)).max_jitter_buffer(secs(11)).build().unwrap_err();
    assert_eq!(error.to_string(), "`max_jitter_buffer` is 11s, and must be from 0ns to 10s");
}

#[test]
fn the_defaults_make_a_working_match_at_any_rate() {
    in_every_mode(|mode| {
        for rate in [1, 2, 20, 60, 1000] {
            println!("{rate} Hz");
            let mut game = mode.start(seats(3).tick_rate(rate));
            game.cut(1, secs(2));
            game.cut(2, secs(9));
            play(&mut game, 0..300);
            finish_having_run(&mut game, 0..300);
            assert_count!(game.events(), 1, Event::Reconnecting { by: Resync::Frames, .. });
            assert_count!(game.events(), 0, Event::Desync { .. } | Event::ChecksumTimeout { .. });
        }
    });
}

#[test]
fn the_smallest_settings_that_are_allowed_make_a_working_match() {
    let settings: [fn(RoomConfigBuilder) -> RoomConfigBuilder; 7] = [
        |config| config.history_frames(1),
        |config| config.resync_frames(0),
        |config| config.checksum_slots(1),
        |config| config.max_delay(1).max_ticks_ahead(1),
        |config| config.silence_timeout(secs(1)),
        |config| config.spare_connections(0).max_unacked_bytes(1024).history_bytes(1024),
        |config| config.max_command_bytes(2).max_waiting_bytes(400),
    ];
    in_every_mode(|mode| {
        for (index, setting) in settings.iter().enumerate() {
            println!("setting {index}");
            let mut game = mode.start(setting(seats(3)));
            game.cut(1, secs(1));
            play(&mut game, 0..100);
            finish_having_run(&mut game, 0..100);
            assert_eq!(desyncs(&game), []);
        }
    });
}

#[test]
fn clients_learn_the_limits_from_the_room() {
    let mut game = started(seats(1).max_command_bytes(100_000), false, Link::ms(40));
    game.submit(0, &padded(0, 90_000)).unwrap();
    let error = CommandError::TooLarge { size: 100_004, limit: 100_000 };
    assert_eq!(game.submit(0, &padded(1, 100_000)), Err(error));
    finish_having_run(&mut game, 0..1);
}
