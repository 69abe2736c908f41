//! The dialler in a browser.

mod alarm;
mod background;
mod backlog;
mod link;
mod lookup;
mod socket;

use std::rc::Rc;

use wasm_bindgen::{JsCast, JsValue};

pub(super) use background::BackgroundPump;
pub(super) use link::Link;

/// Has the client polled, unless the game is doing that.
type Wake = Rc<dyn Fn()>;

/// The words of something that JavaScript threw.
fn describe(thrown: &JsValue) -> String {
    thrown
        .dyn_ref::<js_sys::Error>()
        .map_or_else(|| format!("{thrown:?}"), |it| it.message().into())
}
