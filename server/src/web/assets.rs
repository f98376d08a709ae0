//! The files that the build script embedded. Their path holds a fingerprint, so browsers may keep them for ever.

use axum::{
    extract::Path,
    http::{HeaderMap, Method, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use decant_app::{Routes, Rule};

struct Asset {
    name: &'static str,
    media_type: &'static str,
    plain: &'static [u8],
    gzip: &'static [u8],
    brotli: &'static [u8],
}

include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub fn routes(routes: Routes) -> Routes {
    routes.add(Method::GET, "/assets/{build}/{name}", Rule::Anybody, get(serve))
}

async fn serve(Path((build, name)): Path<(String, String)>, headers: HeaderMap) -> Response {
    let Some(asset) = ASSETS.iter().find(|asset| asset.name == name && BASE.strip_prefix("/assets/") == Some(&build))
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let accepted = headers.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let compressed = [("br", asset.brotli), ("gzip", asset.gzip)];
    let compressed =
        compressed.into_iter().find(|(coding, _)| accepted.split(',').any(|offer| offer.trim() == *coding));
    let headers = [
        (header::CONTENT_TYPE, asset.media_type),
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (header::VARY, "accept-encoding"),
    ];
    match compressed {
        Some((coding, bytes)) => (headers, [(header::CONTENT_ENCODING, coding)], bytes).into_response(),
        None => (headers, asset.plain).into_response(),
    }
}
