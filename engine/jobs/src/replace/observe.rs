//! Reads what the planner of a replacement needs. It only reads.

use decant_plan::{
    model::DataDirectories,
    replace::{ReplaceIntent, ReplaceSnapshot},
};

use crate::{Engine, Result, kit::instances::stop};

/// Also puts the server's id as the cluster has it.
pub(super) async fn snapshot(engine: &Engine, intent: &mut ReplaceIntent) -> Result<ReplaceSnapshot> {
    let watcher = engine.watcher(&intent.cluster).await?;
    let ((picture, stop), pinot) = (stop::look(&watcher, std::slice::from_ref(&intent.server)).await?, watcher.pinot());
    intent.server = stop.servers[0].clone();
    let session = pinot.session(watcher.helix_name().await?, &intent.server).await?;
    let directories = match picture.instances.get(&intent.server).filter(|own| own.live) {
        Some(server) => pinot.data_directories(server).await,
        None => DataDirectories::default(),
    };
    let controllers = engine.cluster(&intent.cluster).await?.controllers;
    Ok(ReplaceSnapshot { picture, stop, session, directories, controllers })
}
