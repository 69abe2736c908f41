//! The client's requests, from the game's call until the room has answered.

use alloc::collections::VecDeque;

use super::event::{ClientEvent, Outbox};
use crate::format::requests::{IN_FLIGHT, MAX_REQUEST, Request, Terms, read_answer};
use crate::reason::Fault;
use crate::request::{RequestError, RequestId};

const MAX_WAITING_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub(super) struct Requests {
    waiting: VecDeque<Request>,
    bytes: usize,
    /// How many have been settled, which is the id of the first that waits.
    settled: u64,
    /// How many the room had taken before that one, as it now counts.
    taken: u64,
    /// How many of those that wait have been sent.
    sent: usize,
    /// `None` if the room passes no messages.
    message_bytes: Option<usize>,
}

impl Default for Requests {
    fn default() -> Self {
        Self {
            waiting: VecDeque::new(),
            bytes: 0,
            settled: 0,
            taken: 0,
            sent: 0,
            message_bytes: Some(MAX_REQUEST),
        }
    }
}

impl Requests {
    pub(super) fn push(&mut self, request: Request) -> Result<RequestId, RequestError> {
        if matches!(request, Request::Message(..)) && self.message_bytes.is_none() {
            return Err(RequestError::NotAllowed);
        }
        RequestError::check_size(request.bytes().len(), self.limit(&request))?;
        if self.bytes + request.cost() > MAX_WAITING_BYTES {
            return Err(RequestError::QueueFull);
        }
        self.bytes += request.cost();
        self.waiting.push_back(request);
        Ok(RequestId(self.settled + self.waiting.len() as u64 - 1))
    }

    /// A player who was ready before it had seen any setup agrees to the first.
    pub(super) fn agree_to(&mut self, revision: u64) {
        for request in &mut self.waiting {
            if let Request::Ready(agreed) = request {
                *agreed = revision;
            }
        }
    }

    /// Lines up with a new connection's welcome, so that just what the room lacks is sent again.
    pub(super) fn realign(&mut self, terms: &Terms, outbox: &mut Outbox) {
        self.message_bytes = terms.message_bytes;
        // A room that is back at a checkpoint has had fewer.
        let arrived = usize::try_from(terms.taken.saturating_sub(self.taken)).unwrap_or(usize::MAX);
        match terms.answers.len().checked_sub(arrived).filter(|_| arrived <= self.sent) {
            Some(known) => {
                terms.answers[known..].iter().for_each(|&it| self.settle(read_answer(it), outbox))
            }
            // Another client has used the ticket, so the answers may be its own.
            None => self.abandon_sent(outbox),
        }
        (self.taken, self.sent) = (terms.taken, 0);
    }

    /// Gives up on those that have been sent, so that none is carried out twice.
    pub(super) fn abandon_sent(&mut self, outbox: &mut Outbox) {
        (0..self.sent).for_each(|_| self.settle(Err(RequestError::Unanswered), outbox));
    }

    /// The next that may go out.
    pub(super) fn next_to_send(&mut self) -> Option<Request> {
        let request = self.waiting.get(self.sent).filter(|_| self.sent < IN_FLIGHT)?;
        self.sent += 1;
        Some(request.clone())
    }

    pub(super) fn on_answers(&mut self, answers: &[u8], outbox: &mut Outbox) -> Result<(), Fault> {
        if answers.len() > self.sent {
            return Err(Fault::OutOfSequence);
        }
        answers.iter().for_each(|&answer| self.settle(read_answer(answer), outbox));
        Ok(())
    }

    /// Gives up on all that wait. `error` is for those that were never sent.
    pub(super) fn abandon(&mut self, error: RequestError, outbox: &mut Outbox) {
        while !self.waiting.is_empty() {
            self.settle(Err(if self.sent > 0 { RequestError::Unanswered } else { error }), outbox);
        }
    }

    fn settle(&mut self, answer: Result<(), RequestError>, outbox: &mut Outbox) {
        let Some(request) = self.waiting.pop_front() else {
            return;
        };
        let id = RequestId(self.settled);
        (self.settled, self.taken, self.sent) =
            (self.settled + 1, self.taken + 1, self.sent.saturating_sub(1));
        self.bytes -= request.cost();
        outbox.event(match answer {
            Ok(()) => ClientEvent::RequestDone { id },
            Err(RequestError::TooLarge { .. }) => {
                let error = RequestError::TooLarge {
                    size: request.bytes().len(),
                    limit: self.limit(&request),
                };
                ClientEvent::RequestRefused { id, error }
            }
            Err(error) => ClientEvent::RequestRefused { id, error },
        });
    }

    fn limit(&self, request: &Request) -> usize {
        request.limit(self.message_bytes.unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::vec::Vec;

    /// What comes of three requests that were sent, on a welcome, and how many are sent again.
    fn after_welcome(taken: u64, answers: &[u8]) -> (Vec<Option<RequestError>>, usize) {
        let (mut requests, mut outbox) = (Requests::default(), Outbox::default());
        (0..3).for_each(|_| _ = (requests.push(Request::Pause), requests.next_to_send()));
        requests
            .realign(&Terms { message_bytes: None, taken, answers: answers.into() }, &mut outbox);
        let error = |event| {
            if let ClientEvent::RequestRefused { error, .. } = event { Some(error) } else { None }
        };
        let errors = outbox.take_events().into_iter().map(error).collect();
        (errors, core::iter::from_fn(|| requests.next_to_send()).count())
    }

    #[test]
    fn lost_answers_come_with_the_welcome_and_only_the_rest_is_sent_again() {
        assert_eq!(after_welcome(2, &[0, 9]), (alloc::vec![None, Some(RequestError::NotNow)], 1));
    }

    #[test]
    fn answers_to_another_client_are_not_taken_for_ours() {
        assert_eq!(after_welcome(4, &[0; 4]), (alloc::vec![Some(RequestError::Unanswered); 3], 0));
    }
}
