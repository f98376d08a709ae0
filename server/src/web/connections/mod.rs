//! Accepts connections, and closes those that do nothing. Each takes a file descriptor, which jobs need too.

mod activity;

use std::{io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

pub use activity::{Activity, Asker};
use axum::{Extension, Router, extract::ConnectInfo, serve::Listener};
use axum_server::{accept::Accept, tls_rustls::RustlsAcceptor};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto::Builder,
    service::TowerToHyperService,
};
use rustix::process::{Resource, getrlimit};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;
use tower_layer::Layer;

/// However many files may be open, as connections take memory too.
const MOST_CONNECTIONS: u64 = 2048;
/// Those that wait here take no file descriptor. A short queue would drop a probe that comes during a burst.
const BACKLOG: u32 = 4096;
const REQUESTS_GRACE: Duration = Duration::from_secs(10);

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Half of the files that the process may open. The other half is for jobs, clusters and the database.
pub fn cap() -> usize {
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    (files / 2).min(MOST_CONNECTIONS) as usize
}

pub struct Server {
    pub router: Router,
    pub tls: Option<RustlsAcceptor>,
    /// The most connections that are open at once.
    pub cap: usize,
}

struct Connection {
    activity: Arc<Activity>,
    task: JoinHandle<()>,
}

impl Server {
    /// Serves until `stop`, and then gives the requests that have begun some time to finish.
    pub async fn run(self, mut listener: TcpListener, stop: impl Future<Output = ()>) {
        let closing = CancellationToken::new();
        let mut open = Vec::new();
        let accept_all = async {
            loop {
                let (stream, peer) = Listener::accept(&mut listener).await;
                make_room(&mut open, self.cap).await;
                open.push(self.start(stream, peer, closing.clone()));
            }
        };
        tokio::select! {
            () = stop => {}
            () = accept_all => {}
        }
        drop(listener);
        closing.cancel();
        let all_end = futures::future::join_all(open.iter_mut().map(|connection| &mut connection.task));
        _ = tokio::time::timeout(REQUESTS_GRACE, all_end).await;
        open.iter().for_each(|connection| connection.task.abort());
    }

    fn start(&self, stream: TcpStream, peer: SocketAddr, closing: CancellationToken) -> Connection {
        let activity = Arc::new(Activity::new());
        let exchange = Exchange { router: self.router.clone(), peer, activity: activity.clone(), closing };
        let task = match self.tls.clone() {
            None => tokio::spawn(exchange.serve(stream)),
            Some(tls) => tokio::spawn(async move {
                // The acceptor gives a handshake 10 seconds.
                if let Some(Ok((stream, _))) = exchange.closing.run_until_cancelled(tls.accept(stream, ())).await {
                    exchange.serve(stream).await;
                }
            }),
        };
        Connection { activity, task }
    }
}

/// To refuse the newcomer instead would let idle connections keep everybody out.
async fn make_room(open: &mut Vec<Connection>, cap: usize) {
    if open.len() >= cap {
        open.retain(|connection| !connection.task.is_finished());
    }
    if open.len() < cap {
        return;
    }
    let standings = Vec::from_iter(open.iter().map(|connection| connection.activity.standing()));
    if let Some(position) = activity::least_needed(&standings) {
        let task = open.swap_remove(position).task;
        task.abort();
        // Only then is its file descriptor free.
        _ = task.await;
    }
}

/// The requests and replies of one connection.
struct Exchange {
    router: Router,
    peer: SocketAddr,
    activity: Arc<Activity>,
    closing: CancellationToken,
}

impl Exchange {
    async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let service = (Extension(ConnectInfo(self.peer)), Extension(self.activity.clone())).layer(self.router);
        let http = Builder::new(TokioExecutor::new());
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service)));
        tokio::select! {
            _ = &mut connection => return,
            () = self.activity.idle_too_long() => {}
            () = self.closing.cancelled() => {}
        }
        // A reply that is still on its way to a slow reader gets the same time again.
        connection.as_mut().graceful_shutdown();
        tokio::select! {
            _ = connection => {}
            () = self.activity.idle_too_long() => {}
        }
    }
}
