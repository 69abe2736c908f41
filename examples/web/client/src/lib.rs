//! The skirmish game's [`Client`] as a WebAssembly module, for `page/client.js` to drive.
//!
//! Numbers cross as arguments. Anything longer goes through one buffer: the page [`reserve`]s and
//! fills it before a call, and finds the answer in it afterwards, as JSON.

mod report;
mod scene;

use std::cell::RefCell;
use std::error::Error;
use std::time::Duration;

use lockstep_room::{Client, ClientConfig, Message, Ticket};
use serde_json::{Value, json};
use skirmish::game::BUILD_ID;

use scene::Scene;

type Answer = Result<Value, Box<dyn Error>>;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = RefCell::default();
    static CLIENT: RefCell<Option<Client<Scene>>> = RefCell::default();
}

/// Gives the buffer to `call`, puts its answer there, and returns the answer's length.
fn exchange(call: impl FnOnce(&[u8]) -> Answer) -> usize {
    BUFFER.with_borrow_mut(|buffer| {
        let answer = call(buffer).unwrap_or_else(|error| json!({ "error": error.to_string() }));
        *buffer = answer.to_string().into_bytes();
        buffer.len()
    })
}

fn ask(call: impl FnOnce(&mut Client<Scene>, &[u8]) -> Answer) -> usize {
    exchange(|input| {
        CLIENT.with_borrow_mut(|client| call(client.as_mut().ok_or("call start first")?, input))
    })
}

fn tell(call: impl FnOnce(&mut Client<Scene>, &[u8])) -> usize {
    ask(|client, input| {
        call(client, input);
        Ok(Value::Null)
    })
}

/// Sets the buffer's length, keeping what it holds, and returns its address.
#[unsafe(no_mangle)]
pub extern "C" fn reserve(len: usize) -> *mut u8 {
    BUFFER.with_borrow_mut(|buffer| {
        buffer.resize(len, 0);
        buffer.as_mut_ptr()
    })
}

/// Makes the client. The buffer holds its ticket.
#[unsafe(no_mangle)]
pub extern "C" fn start() -> usize {
    exchange(|secret| {
        let ticket = Ticket::new(secret.try_into().map_err(|_| "a ticket is 16 bytes")?);
        let config = ClientConfig::builder(ticket).build_id(BUILD_ID).build()?;
        CLIENT.set(Some(Client::new(config, Scene::default())));
        Ok(Value::Null)
    })
}

/// A socket opened.
#[unsafe(no_mangle)]
pub extern "C" fn connected(conn: u32) -> usize {
    tell(|client, _| client.handle(Message::connected(conn.into())))
}

/// The buffer holds a message from a socket.
#[unsafe(no_mangle)]
pub extern "C" fn received(conn: u32) -> usize {
    tell(|client, bytes| client.handle(Message::received(conn.into(), bytes)))
}

/// A socket closed, or did not open.
#[unsafe(no_mangle)]
pub extern "C" fn disconnected(conn: u32) -> usize {
    tell(|client, _| client.handle(Message::disconnected(conn.into())))
}

/// Answers with the next duty. `now` is in milliseconds.
#[unsafe(no_mangle)]
pub extern "C" fn poll(now: f64) -> usize {
    ask(|client, _| Ok(report::duty(client, Duration::try_from_secs_f64(now / 1000.0)?)))
}

/// Answers with the world and the client's figures.
#[unsafe(no_mangle)]
pub extern "C" fn view() -> usize {
    ask(|client, _| Ok(report::view(client)))
}

/// Submits the order that the buffer holds, as JSON.
#[unsafe(no_mangle)]
pub extern "C" fn submit() -> usize {
    ask(|client, order| {
        client.submit(&serde_json::from_slice(order)?)?;
        Ok(Value::Null)
    })
}

/// Makes this copy of the world go wrong in its next step.
#[unsafe(no_mangle)]
pub extern "C" fn corrupt() -> usize {
    tell(|client, _| client.world().corrupt.set(true))
}

/// Gives up the seat.
#[unsafe(no_mangle)]
pub extern "C" fn leave() -> usize {
    tell(|client, _| client.leave())
}
