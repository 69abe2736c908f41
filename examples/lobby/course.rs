//! Two days of one game. A [`Match`] stands in for the network: a real game makes the same calls
//! on its own `Client`, and gets the same events from `poll`.

use std::time::Duration;

use lockstep_room::ClientEvent::{CommandSettled, RequestRefused};
use lockstep_room::testkit::{Link, Machine, Match};
use lockstep_room::{
    ClientConfig, ClientStatus, CommandError, Event, Fate, Phase, Reason, Recipients, RequestError,
    RoomConfig, SavedGame, Seat, Stage, StateError, Ticket, codec,
};

use crate::Result;
use crate::narrator::{Game, all_lobbies, all_see, claim, everyone, wait, was_told, who_heard};
use crate::siege::{MAX_POWER, NO_ENEMY, Profile, Shot, Siege, TOO_STRONG, Team};

// The clients of the first day, in the order they come. Players take their seats in that order.
const ADA: usize = 0;
const BEN: usize = 1;
const CY: usize = 2;
const SPECTATOR: usize = 3;
// Those of the second day.
const DEE: usize = 0;
const ELI: usize = 1;
const FAY: usize = 2;

const RED_KEEPS: [Seat; 2] = [Seat(0), Seat(1)];
const BLUE_KEEP: Seat = Seat(2);

pub fn run() -> Result {
    println!("The first day, in a relay room:");
    let mut game = open_room()?;
    meet(&mut game)?;
    get_ready(&mut game)?;
    play(&mut game)?;
    pause(&mut game)?;
    let file = save(&mut game)?;

    println!("Another day, on a listen server:");
    let mut game = continue_from(&file)?;
    win(&mut game)
}

fn open_room() -> Result<Game> {
    let config = RoomConfig::builder(1)
        .seats(3)
        .spectators(1)
        .setup_data("meadow")
        .lobby(true)
        .lobby_leader(true)
        .messages(true)
        .player_pauses(1)
        .command_filter(|_, bytes| {
            codec::decode(bytes).map_or(Ok(()), |it| Shot::check_power(&it))
        });
    Ok(Match::relay(config.build()?, Siege::default))
}

fn meet(game: &mut Game) -> Result {
    // The room lists no tickets, so a stranger brings its own. Real ones are random.
    for client in [ADA, BEN, CY, SPECTATOR] {
        let config = ClientConfig::builder(Ticket::new([client as u8; 16]));
        game.add(config.spectator(client == SPECTATOR).build()?, Siege::default(), Link::ms(60));
        wait(game);
    }
    let ada_leads = all_lobbies(game, |it| it.players().count() == 3 && it.leader == Some(Seat(0)));
    claim("Three strangers and a spectator come. Ada is the first, so she leads.", ada_leads)?;

    let profiles = [("Ada", Team::Red), ("Ben", Team::Red), ("Cy", Team::Blue)]
        .map(|(name, team)| Profile { name: name.into(), team });
    for (client, profile) in profiles.iter().enumerate() {
        game.client_mut(client).set_profile(encode(profile)?)?;
    }
    game.client_mut(CY).send_message(Recipients::Everyone, "Hello!")?;
    wait(game);
    let are_shown = all_see(game, |member| Profile::read(&member.profile), &profiles);
    claim("All see that Ada and Ben are red, and Cy is blue.", are_shown)?;
    claim("Cy greets everyone.", who_heard(game, "Hello!") == [ADA, BEN, CY, SPECTATOR])?;

    let id = game.client_mut(SPECTATOR).send_message(Recipients::Players, "Psst!")?;
    wait(game);
    claim(
        "The spectator tries to give the players a hint, and is refused.",
        was_told(game, SPECTATOR, RequestRefused { id, error: RequestError::NotAllowed })
            && who_heard(game, "Psst!").is_empty(),
    )?;
    Ok(())
}

fn get_ready(game: &mut Game) -> Result {
    game.client_mut(BEN).set_ready(true)?;
    game.client_mut(CY).set_ready(true)?;
    wait(game);
    claim("Ben and Cy are ready.", all_see(game, |member| member.ready, &[false, true, true]))?;

    game.client_mut(ADA).set_setup("cliffs")?;
    wait(game);
    claim(
        "Ada changes the map to the cliffs, so nobody is ready any more.",
        everyone(game, |client| client.setup().is_some_and(|setup| setup.data == b"cliffs"))
            && all_see(game, |member| member.ready, &[false; 3]),
    )?;

    let slow_start = Duration::from_secs(8);
    game.set_machine(CY, Machine::default().start(slow_start));
    for client in [ADA, BEN, CY] {
        game.client_mut(client).set_ready(true)?;
    }
    wait(game);
    // Cy's own machine is too busy to read the news.
    let waits_for_cy = |client| {
        let lobby = game.client(client).lobby();
        lobby
            .is_some_and(|lobby| lobby.members.iter().map(|it| it.loading).eq([false, false, true]))
    };
    claim(
        "All get ready. Cy's world is slow to build, and the others see that they wait for Cy.",
        [ADA, BEN, SPECTATOR].into_iter().all(waits_for_cy) && game.room().tick() == 0,
    )?;

    game.run(slow_start);
    claim(
        "The match starts, behind the high walls of the cliffs.",
        all_lobbies(game, |lobby| lobby.stage == Stage::Playing) && walls_are(game, [20, 20, 20]),
    )?;
    Ok(())
}

fn play(game: &mut Game) -> Result {
    game.client_mut(ADA).send_message(Recipients::from_iter(RED_KEEPS), "Fire at Cy!")?;
    wait(game);
    claim("Ada's plan reaches her team alone.", who_heard(game, "Fire at Cy!") == [ADA, BEN])?;

    game.submit(BEN, &Shot { at: BLUE_KEEP, power: 6 })?;
    let cheat = game.client_mut(CY).submit_tracked(&Shot { at: RED_KEEPS[0], power: 99 })?;
    game.submit(CY, &Shot { at: RED_KEEPS[0], power: 3 })?;
    wait(game);
    claim(
        "Cy fires twice, and learns that the first shot is refused as too strong.",
        was_told(game, CY, CommandSettled { id: cheat, fate: refused(TOO_STRONG) }),
    )?;
    claim("Cy's second shot hits, and so does Ben's.", walls_are(game, [17, 20, 14]))?;
    Ok(())
}

fn pause(game: &mut Game) -> Result {
    game.client_mut(BEN).request_pause()?;
    wait(game);
    claim("Ben pauses.", all_lobbies(game, |lobby| lobby.paused_by == Some(Seat(1))))?;

    let tick = game.room().tick();
    game.client_mut(BEN).send_message(Recipients::Players, "It's late.")?;
    game.client_mut(CY).send_message(Recipients::Players, "Let's save soon.")?;
    wait(game);
    claim(
        "The players chat while the clock stands still.",
        ["It's late.", "Let's save soon."].iter().all(|it| who_heard(game, it) == [ADA, BEN, CY])
            && everyone(game, |client| client.tick() == tick),
    )?;

    game.client_mut(BEN).request_resume()?;
    wait(game);
    claim("Ben resumes.", everyone(game, |client| client.tick() > tick))?;
    Ok(())
}

/// Returns the bytes that a game would write to a file.
fn save(game: &mut Game) -> Result<Vec<u8>> {
    let saved = game.client(ADA).save_game()?;
    let file = saved.to_bytes();
    game.finish();
    claim(
        &format!("Ada saves tick {} in {} bytes, and they part.", saved.tick(), file.len()),
        SavedGame::read(&file)? == saved && game.worlds_agree(),
    )?;
    Ok(file)
}

fn continue_from(file: &[u8]) -> Result<Game> {
    let saved = SavedGame::read(file)?;
    let tick = saved.tick();
    // A saved game holds no tickets, so its seats can go to anyone.
    let tickets = [0xd, 0xe, 0xf].map(|byte| Ticket::new([byte; 16]));
    let config = RoomConfig::builder(2).saved_game(saved).tickets(tickets).end_on_result(true);
    let mut game = Match::listen(config.build()?, Siege::default);
    game.join_all(Link::ms(60));
    wait(&mut game);
    claim(
        "Dee hosts, and plays on with Eli against Fay from where the others stopped.",
        everyone(&game, |client| client.tick() > tick) && walls_are(&game, [17, 20, 14]),
    )?;
    Ok(game)
}

fn win(game: &mut Game) -> Result {
    // A listen server asks its own player's world about each command, so it needs no filter.
    let slip = game.client_mut(ELI).submit_tracked(&Shot { at: RED_KEEPS[0], power: 1 })?;
    wait(game);
    claim(
        "Eli aims at Dee by mistake, and is refused.",
        was_told(game, ELI, CommandSettled { id: slip, fate: refused(NO_ENEMY) }),
    )?;

    for client in [DEE, ELI] {
        game.submit(client, &Shot { at: BLUE_KEEP, power: MAX_POWER })?;
    }
    wait(game);
    claim("The blue keep falls.", everyone(game, |it| it.world().winner() == Some(Team::Red)))?;

    game.client_mut(FAY).leave();
    // Results are compared byte for byte, so each comes from the world alone.
    for client in [DEE, ELI] {
        let result = encode(&game.client(client).world().winner())?;
        game.client_mut(client).report_result(result)?;
    }
    wait(game);
    let outcome = game.events().iter().find_map(|event| match event {
        Event::Outcome(outcome) => Some(outcome),
        _ => None,
    });
    let red_wins = Some(encode(&Some(Team::Red))?);
    claim(
        "Fay quits without a word. Dee and Eli agree that red has won.",
        outcome.is_some_and(|it| {
            it.result == red_wins && it.agreed == RED_KEEPS && it.silent == [BLUE_KEEP]
        }),
    )?;
    claim(
        "That outcome ends the match.",
        game.room().phase() == Phase::Finished
            && game.client(ELI).status() == ClientStatus::Closed(Reason::Ended)
            && game.worlds_agree(),
    )?;
    Ok(())
}

fn walls_are(game: &Game, walls: [u8; 3]) -> bool {
    everyone(game, |client| client.world().walls() == walls)
}

fn refused(code: u16) -> Fate {
    Fate::Refused(CommandError::Rejected { code })
}

fn encode(value: &impl serde::Serialize) -> std::result::Result<Vec<u8>, StateError> {
    let mut bytes = Vec::new();
    codec::encode(value, &mut bytes).map(|()| bytes)
}
