//! The browser's WebSocket, with what it has received.

use std::cell::RefCell;
use std::rc::Rc;

use gloo_events::EventListener;
use js_sys::{ArrayBuffer, Uint8Array};
use lockstep_room::{Client, ConnId, Message, Simulation};
use wasm_bindgen::JsCast;
use web_sys::{BinaryType, Event, MessageEvent, WebSocket};

use super::{Wake, describe};
use crate::dial::{DialError, MAX_MESSAGE};

/// A message counts for at least this much, so that their number is bounded too.
const LEAST_COST: usize = 256;

/// Dropping it closes it.
pub(super) struct Socket {
    socket: WebSocket,
    inbox: Rc<RefCell<Inbox>>,
    /// The client has been told that it opened.
    is_announced: bool,
    _listeners: [EventListener; 3],
}

#[derive(Default)]
struct Inbox {
    has_opened: bool,
    messages: Vec<Vec<u8>>,
    cost: usize,
    has_ended: bool,
}

impl Socket {
    pub(super) fn open(url: &str, wake: Wake) -> Result<Self, DialError> {
        let socket = WebSocket::new(url).map_err(|thrown| DialError::Connect(describe(&thrown)))?;
        socket.set_binary_type(BinaryType::Arraybuffer);
        let inbox = Rc::<RefCell<Inbox>>::default();
        let on = |name, note: fn(&mut Inbox, &Event)| {
            let (inbox, wake) = (inbox.clone(), wake.clone());
            EventListener::new(&socket, name, move |event| {
                note(&mut inbox.borrow_mut(), event);
                wake();
            })
        };
        // A `close` follows every `error`.
        let listeners = [
            on("open", |inbox, _| inbox.has_opened = true),
            on("message", Inbox::take_in),
            on("close", |inbox, _| inbox.has_ended = true),
        ];
        Ok(Self { socket, inbox, is_announced: false, _listeners: listeners })
    }

    pub(super) fn send(&self, bytes: &[u8]) {
        let mut inbox = self.inbox.borrow_mut();
        let waiting = (self.socket.buffered_amount() as usize).saturating_add(bytes.len());
        // A copy, since a browser will not send from memory that threads share.
        let send = || self.socket.send_with_js_u8_array(&Uint8Array::from(bytes));
        inbox.has_ended = inbox.has_ended || waiting > MAX_MESSAGE || send().is_err();
    }

    pub(super) fn receive(
        &mut self,
        conn: ConnId,
        client: &mut Client<impl Simulation>,
    ) -> Result<(), DialError> {
        let mut inbox = self.inbox.borrow_mut();
        if inbox.has_ended && !inbox.has_opened {
            // Browsers keep the cause from scripts.
            return Err(DialError::Connect("the WebSocket did not open".into()));
        }
        if inbox.has_opened && !std::mem::replace(&mut self.is_announced, true) {
            client.handle(Message::connected(conn));
        }
        inbox.messages.drain(..).for_each(|bytes| client.handle(Message::received(conn, &bytes)));
        inbox.cost = 0;
        if inbox.has_ended {
            client.handle(Message::disconnected(conn));
        }
        Ok(())
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        _ = self.socket.close();
    }
}

impl Inbox {
    /// A browser's socket can't be told to wait, so too much ends the connection, as text does.
    fn take_in(&mut self, event: &Event) {
        let data = event.dyn_ref().map(MessageEvent::data);
        let buffer = data.and_then(|data| data.dyn_into::<ArrayBuffer>().ok());
        let size = buffer.as_ref().map_or(0, |buffer| buffer.byte_length() as usize);
        self.cost = self.cost.saturating_add(size.max(LEAST_COST));
        match buffer.filter(|_| !self.has_ended && self.cost <= MAX_MESSAGE) {
            Some(buffer) => self.messages.push(Uint8Array::new(&buffer).to_vec()),
            None => self.has_ended = true,
        }
    }
}
