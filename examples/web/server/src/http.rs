//! Answers one HTTP request: for a file of the page, a checksum, or the room's WebSocket.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use httparse::{EMPTY_HEADER, Request, Status};
use tungstenite::handshake::derive_accept_key;

use crate::door::Door;
use crate::socket;

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_REQUEST: usize = 16 << 10;
const TEXT: &str = "text/plain";
const SCRIPT: &str = "text/javascript";

/// The path, media type and content of each file of the page.
const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html", include_str!("../../page/index.html")),
    ("/style.css", "text/css", include_str!("../../page/style.css")),
    ("/client.js", SCRIPT, include_str!("../../page/client.js")),
    ("/controls.js", SCRIPT, include_str!("../../page/controls.js")),
    ("/field.js", SCRIPT, include_str!("../../page/field.js")),
    ("/link.js", SCRIPT, include_str!("../../page/link.js")),
    ("/main.js", SCRIPT, include_str!("../../page/main.js")),
    ("/panel.js", SCRIPT, include_str!("../../page/panel.js")),
];

/// What the server offers besides the page.
pub struct Site {
    pub wasm: Vec<u8>,
    pub door: Door,
}

impl Site {
    pub fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let (mut buffer, mut filled) = ([0; MAX_REQUEST], 0);
        loop {
            let count = stream.read(&mut buffer[filled..])?;
            filled += count;
            let mut headers = [EMPTY_HEADER; 64];
            let mut request = Request::new(&mut headers);
            match request.parse(&buffer[..filled]) {
                Ok(Status::Complete(_)) => return self.route(&request, stream),
                Ok(Status::Partial) if count > 0 => {}
                _ => return refuse(stream, "400 Bad Request"),
            }
        }
    }

    fn route(&self, request: &Request<'_, '_>, stream: TcpStream) -> io::Result<()> {
        let path = request.path.and_then(|target| target.split('?').next()).unwrap_or_default();
        let tick = path.strip_prefix("/checksum/").and_then(|tick| tick.parse().ok());
        if request.method != Some("GET") {
            refuse(stream, "405 Method Not Allowed")
        } else if path == "/room" {
            self.upgrade(request, stream)
        } else if path == "/client.wasm" {
            respond(stream, "200 OK", "application/wasm", &self.wasm)
        } else if let Some((_, kind, file)) = FILES.iter().find(|file| file.0 == path) {
            respond(stream, "200 OK", kind, file.as_bytes())
        } else if let Some(checksum) = tick.and_then(|tick| self.door.checksum(tick)) {
            respond(stream, "200 OK", TEXT, format!("{checksum:016x}\n").as_bytes())
        } else {
            refuse(stream, "404 Not Found")
        }
    }

    fn upgrade(&self, request: &Request<'_, '_>, mut stream: TcpStream) -> io::Result<()> {
        let header = |name| {
            let found = request.headers.iter().find(|h| h.name.eq_ignore_ascii_case(name));
            found.map(|header| header.value)
        };
        let Some(key) = header("Sec-WebSocket-Key") else {
            return refuse(stream, "426 Upgrade Required");
        };
        // Browsers let any site open a WebSocket to loopback.
        if header("Origin").is_some_and(|origin| origin.strip_prefix(b"http://") != header("Host"))
        {
            return refuse(stream, "403 Forbidden");
        }
        let accept = derive_accept_key(key);
        let head = format!(
            "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Accept: {accept}\r\n\r\n"
        );
        stream.write_all(head.as_bytes())?;
        socket::carry(stream, &self.door)
    }
}

fn refuse(stream: TcpStream, status: &str) -> io::Result<()> {
    respond(stream, status, TEXT, format!("{status}\n").as_bytes())
}

fn respond(mut stream: TcpStream, status: &str, kind: &str, body: &[u8]) -> io::Result<()> {
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n\
         Cache-Control: no-store\r\nConnection: close\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), body].concat())
}
