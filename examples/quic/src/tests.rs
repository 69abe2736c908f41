//! What the demonstration does not reach: bad certificates and bad peers.

use std::future::ready;

use anyhow::Result;
use lockstep_room::Message;
use quinn::{ConnectionError, Endpoint};
use tokio::io::AsyncWriteExt;

use crate::link::{Address, Link, client_endpoint, server_endpoint};
use crate::pipes::Pipes;
use crate::server::Server;
use crate::{ANY_LOOPBACK_PORT, SERVER_NAME};

/// A server, a client that trusts it, and the address of a match there.
fn endpoints() -> Result<(Endpoint, Endpoint, Address)> {
    let (server, certificate) = server_endpoint(ANY_LOOPBACK_PORT, SERVER_NAME)?;
    let address = Address { server: server.local_addr()?, name: SERVER_NAME, match_id: 1 };
    Ok((server, client_endpoint(ANY_LOOPBACK_PORT, certificate)?, address))
}

async fn linked() -> Result<(Link, Link)> {
    let (server, client, address) = endpoints()?;
    let accept = async { Link::accept(server.accept().await.expect("it is open")).await };
    let ((_, near), far) = tokio::try_join!(accept, Link::dial(client, address))?;
    Ok((near, far))
}

#[tokio::test]
async fn a_client_refuses_another_certificate_or_name() -> Result<()> {
    let (server, client, address) = endpoints()?;
    let (_, trusts_another, _) = endpoints()?;
    tokio::spawn(Server::default().listen(server));
    let misnamed = Address { name: "other.invalid", ..address.clone() };
    for (client, address) in [(trusts_another, address), (client, misnamed)] {
        let error = Link::dial(client, address).await.err().expect("it is refused");
        assert!(error.to_string().contains("invalid peer certificate"), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn a_connection_for_an_unknown_match_is_closed() -> Result<()> {
    let (server, client, address) = endpoints()?;
    tokio::spawn(Server::default().listen(server));
    let link = Link::dial(client, address).await?;
    assert!(matches!(link.connection.closed().await, ConnectionError::ApplicationClosed(_)));
    Ok(())
}

#[tokio::test]
async fn a_message_over_the_limit_disconnects_before_it_is_read() -> Result<()> {
    let (near, mut far) = linked().await?;
    let mut pipes = Pipes::new(100);
    pipes.open(7, ready(Ok(near)));
    far.send.write_u32(100).await?;
    far.send.write_all(&[0; 100]).await?;
    far.send.write_u32(101).await?;
    let end = format!("{:?}", Message::disconnected(7));
    while format!("{:?}", pipes.next().await.message()) != end {}
    assert_eq!(pipes.received.reliable, 1);
    Ok(())
}
