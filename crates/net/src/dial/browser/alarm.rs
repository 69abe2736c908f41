//! A steady beat that goes on in a hidden tab.

use gloo_events::EventListener;
use gloo_timers::callback::Interval;
use wasm_bindgen::JsValue;
use web_sys::{Blob, BlobPropertyBag, Url, Worker};

use super::Wake;

/// Well under the 250 ms of lateness that a client still counts towards its timeouts.
const PERIOD_MS: u32 = 100;

/// Dropping it stops it.
pub(super) struct Alarm {
    _worker: Option<WorkerTimer>,
    /// For a page that may have no worker. That can show only later, so this runs in any case.
    _page: Interval,
}

impl Alarm {
    pub(super) fn start(wake: Wake) -> Self {
        let worker = WorkerTimer::start(wake.clone()).ok();
        Self { _worker: worker, _page: Interval::new(PERIOD_MS, move || wake()) }
    }
}

/// Browsers slow down a hidden page's timers, and not those of its workers.
struct WorkerTimer {
    worker: Worker,
    _listener: EventListener,
}

impl WorkerTimer {
    fn start(wake: Wake) -> Result<Self, JsValue> {
        // Each beat is asked for, so that none pile up behind a page that is busy.
        let script = format!("onmessage = () => setTimeout(() => postMessage(0), {PERIOD_MS})");
        let options = BlobPropertyBag::new();
        options.set_type("text/javascript");
        let parts = js_sys::Array::of1(&script.into());
        let blob = Blob::new_with_str_sequence_and_options(&parts, &options)?;
        let url = Url::create_object_url_with_blob(&blob)?;
        let worker = Worker::new(&url);
        Url::revoke_object_url(&url)?;

        let worker = worker?;
        let asked = worker.clone();
        let ask = move || _ = asked.post_message(&JsValue::NULL);
        ask();
        let listener = EventListener::new(&worker, "message", move |_| {
            ask();
            wake();
        });
        Ok(Self { worker, _listener: listener })
    }
}

impl Drop for WorkerTimer {
    fn drop(&mut self) {
        self.worker.terminate();
    }
}
