//! `decant serve`, from its start to its end.

use std::{
    io::{self, IsTerminal},
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use decant_app::{Console, paths};
use decant_jobs::Engine;
use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
};
use tracing_subscriber::EnvFilter;

use crate::{
    cli::{Failure, output},
    key_file::{KeyFile, KeyFolder},
    settings::{Flags, PublicUrl, Tls},
    web::{self, Key, Metrics, Policy, connections},
};

const JOBS_GRACE: Duration = Duration::from_secs(20);

pub async fn run(flags: Flags) -> Result<(), Failure> {
    let settings = flags.resolve().map_err(Failure::usage)?;
    start_log(settings.json_logs);
    let needs_sign_in = settings.needs_sign_in();
    let certificate = match settings.tls {
        Some(files) => Some((load_certificate(&files).await?, files)),
        None => None,
    };
    // The port comes before the engine, so that no job resumes in a process that is about to give up.
    let (listener, address) = bind(settings.listen)?;
    let bound = PublicUrl::of(address, certificate.is_some());
    if address.ip().is_unspecified() && settings.public_url.is_none() {
        tracing::warn!("Links will name localhost, which is of no use to other people. Set public_url.");
    }
    let public = settings.public_url.unwrap_or_else(|| bound.clone());
    paths::set_prefix(&public.prefix);
    let listen_for = |kind| signal(kind).map_err(Failure::failed);
    let ends = [listen_for(SignalKind::terminate())?, listen_for(SignalKind::interrupt())?];

    let engine = Engine::open(settings.engine).await.map_err(Failure::failed)?;
    let has_key = !needs_sign_in && !engine.accounts.any().await?;
    let policy = Policy {
        key: has_key.then(Key::random),
        trusted_proxies: settings.trusted_proxies,
        scrapers: settings.scrapers,
    };
    let console = web::console(engine.clone(), &public.origin, settings.provider.as_ref(), &policy);
    let key_file = policy.key.as_ref().and_then(|key| leave_for_commands(key, address));
    announce(&console, &bound, policy.key.as_ref());
    if needs_sign_in {
        prepare_sign_in(&console, address).await?;
    }
    let metrics = Arc::new(Metrics::default());
    for webhook in settings.webhooks {
        tokio::spawn(webhook.run(console.clone(), metrics.clone()));
    }

    tokio::spawn(renew_on_signal(listen_for(SignalKind::hangup())?, certificate.clone()));
    let server = connections::Server {
        router: web::router(console, policy, settings.provider, metrics),
        tls: certificate.map(|(config, _)| RustlsAcceptor::new(config)),
        cap: connections::cap(),
    };
    server.run(listener, stop_on_signal(ends, &engine, key_file)).await;
    if tokio::time::timeout(JOBS_GRACE, engine.close()).await.is_err() {
        tracing::warn!("A job did not stop in time. It goes on from its journal at the next start.");
    }
    Ok(())
}

fn start_log(json: bool) {
    let filter = EnvFilter::try_from_env("DECANT_LOG")
        .unwrap_or_else(|_| EnvFilter::new("warn,decant=info,zookeeper_client=off"));
    // On a full disk, the complaint about a lost line could not be written either, and would end its task.
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).log_internal_errors(false);
    if json { log.json().flatten_event(true).init() } else { log.with_ansi(io::stderr().is_terminal()).init() }
}

fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Failure> {
    let bound =
        connections::listen(address).and_then(|listener| listener.local_addr().map(|address| (listener, address)));
    bound.map_err(|error| {
        Failure::failed(format!("Cannot listen on {address}: {error}. Choose another port with --listen."))
    })
}

async fn load_certificate(files: &Tls) -> Result<RustlsConfig, Failure> {
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    RustlsConfig::from_pem_file(&files.certificate, &files.key).await.map_err(|error| {
        let certificate = files.certificate.display();
        let key = files.key.display();
        Failure::usage(format!("tls: {certificate} and {key} must be PEM files of a certificate and its key: {error}."))
    })
}

/// In one write, so that a program which reads it need not wait to see whether a link follows.
fn announce(console: &Console, bound: &PublicUrl, key: Option<&Key>) {
    let mut lines = format!("Decant is at {}{}\n", bound.origin, paths::at(""));
    if let Some(key) = key {
        lines += &format!("Open it with its key: {}\n", console.url(&paths::enter(key.secret())));
    }
    output::raw(lines.as_bytes());
}

fn leave_for_commands(key: &Key, address: SocketAddr) -> Option<KeyFile> {
    let left = KeyFolder::of_user().and_then(|folder| folder.leave(address, key.secret()));
    left.inspect_err(|error| {
        tracing::warn!(
            "Commands will not find the key, as ~/.local/state/decant cannot be written: {error}. \
             Set HOME to a directory of this user, or give them the key in DECANT_TOKEN."
        );
    })
    .ok()
}

async fn prepare_sign_in(console: &Console, address: SocketAddr) -> Result<(), Failure> {
    let stays_here = address.ip().is_loopback() && crate::outbound::leads_to_loopback(&console.origin);
    if !console.is_secure() && !stays_here {
        tracing::warn!("Passwords cross the network in the clear. Set tls, or an https public_url behind a proxy.");
    }
    // With a provider, the first admin is whoever is in an admin's group.
    if console.provider.is_none()
        && let Some(token) = console.engine.accounts.invite_first_admin().await.map_err(Failure::failed)?
    {
        output::text(&format!("Make the first admin within an hour at {}", console.url(&paths::welcome(&token))));
    }
    Ok(())
}

async fn stop_on_signal([mut terminate, mut interrupt]: [Signal; 2], engine: &Engine, key_file: Option<KeyFile>) {
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("Stopping. Running jobs go on at the next start.");
    engine.begin_to_close();
    // Before the port is free for somebody else.
    drop(key_file);
}

async fn renew_on_signal(mut hangup: Signal, certificate: Option<(RustlsConfig, Tls)>) {
    while let (Some(()), Some((config, files))) = (hangup.recv().await, &certificate) {
        match config.reload_from_pem_file(&files.certificate, &files.key).await {
            Ok(()) => tracing::info!("Read the TLS certificate again."),
            Err(error) => tracing::warn!("The old TLS certificate stays, as the new one cannot be used: {error}"),
        }
    }
}
