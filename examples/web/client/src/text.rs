//! Makes names and chat, which are bytes from peers, fit to show.

use lockstep_room::{Client, Seat};

use crate::scene::Scene;

const MAX_NAME: usize = 16;
const MAX_LINE: usize = 200;

/// The name of the person who has or had this seat.
pub fn name(client: &Client<Scene>, seat: Seat) -> String {
    let at_start = client.setup().map(|setup| setup.profile(seat)).filter(|it| !it.is_empty());
    let in_lobby = || Some(&client.lobby()?.members.get(seat.index())?.profile[..]);
    let name = clean(at_start.or_else(in_lobby).unwrap_or_default(), MAX_NAME);
    if name.is_empty() { format!("Player {}", seat.index() + 1) } else { name }
}

/// A line of chat.
pub fn line(bytes: &[u8]) -> String {
    clean(bytes, MAX_LINE)
}

fn clean(bytes: &[u8], max_chars: usize) -> String {
    // The overrides of direction would turn the page's own words round.
    let is_shown = |c: &char| {
        !c.is_control() && !matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let text: String = String::from_utf8_lossy(bytes).chars().filter(is_shown).collect();
    text.trim().chars().take(max_chars).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peers_bytes_become_one_short_line() {
        assert_eq!(clean(b" \xe2\x80\xaea\nb\xff\xc3\xa9cd", 4), "ab\u{fffd}é");
    }
}
