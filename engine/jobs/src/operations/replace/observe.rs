//! Reads what the planner of a replacement needs. It only reads.

use decant_plan::{
    model::DataDirectories,
    operations::replace::{ReplaceIntent, ReplaceSnapshot},
};

use crate::{
    Engine, Error, Result,
    kit::instances::{Server, assess_stop},
    watcher::Fresh,
};

/// Also puts the server's id as the cluster has it.
pub(super) async fn snapshot(engine: &Engine, intent: &mut ReplaceIntent) -> Result<ReplaceSnapshot> {
    let watcher = engine.watcher(&intent.cluster).await?;
    let picture = watcher.look(Fresh::States).await?.picture;
    intent.server = picture.server(&intent.server).map_err(Error::NotFound)?.id.clone();
    let (picture, stop) = assess_stop(&watcher, &[&intent.server]).await?;
    let session = Server { watcher: &watcher, id: &intent.server }.session().await?;
    let directories = match picture.instances.get(&intent.server) {
        Some(server) if server.live => watcher.pinot().data_directories(server).await,
        _ => DataDirectories::default(),
    };
    let controllers = engine.cluster(&intent.cluster).await?.controllers;
    Ok(ReplaceSnapshot { picture, stop, session, directories, controllers })
}
