//! A TCP link on loopback that can go dead.

use std::net::{Ipv4Addr, SocketAddr};

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

#[derive(Debug)]
pub struct Proxy {
    address: SocketAddr,
    is_dead: watch::Sender<bool>,
    _task: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn to(target: SocketAddr) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let (address, (is_dead, state)) = (listener.local_addr().unwrap(), watch::channel(false));
        let task = tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(forward(near, target, state.clone()));
            }
        });
        Self { address, is_dead, _task: AbortOnDropHandle::new(task) }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A dead link passes nothing and closes nothing. A connection that it catches stays dead for good.
    pub fn set_dead(&self, is_dead: bool) {
        self.is_dead.send_replace(is_dead);
    }
}

async fn forward(mut near: TcpStream, target: SocketAddr, mut is_dead: watch::Receiver<bool>) {
    let Ok(mut far) = TcpStream::connect(target).await else {
        return;
    };
    _ = (near.set_nodelay(true), far.set_nodelay(true));
    tokio::select! {
        biased;
        _ = is_dead.wait_for(|&is_dead| is_dead) => {}
        _ = copy_bidirectional(&mut near, &mut far) => return,
    }
    while is_dead.changed().await.is_ok() {}
}
