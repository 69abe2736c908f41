//! A small real-time strategy game in lockstep, which the TCP, QUIC and web examples all play.
//!
//! Start reading at [`drive`], which has the server's loop and the client's, and [`game`], which
//! has the world. The program that puts them together is in `demo`.

pub mod bot;
pub mod drive;
pub mod game;
pub mod tcp;
