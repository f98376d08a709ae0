//! Fetches segments' archives from the first place that has them: the deep store, then a server's replica.

use std::{io, path::Path, sync::Arc};

use decant_pinot::{
    Archive, Pinot, Throttle,
    archive::{self, Identity},
};
use decant_plan::model::{Fingerprint, Placement, Segment, Shape, TableType};
use tempfile::{NamedTempFile, TempPath};
use tokio::sync::OnceCell;

use crate::{Engine, Error, Result, pulse::Pulse};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    DeepStore,
    /// A server packs what it has loaded, with any index that it has added.
    Replica,
}

enum Place {
    DeepStore,
    Server(String),
}

/// An archive on the console's disk, which has been read to its end. The file goes when this is dropped.
pub(crate) struct LocalArchive {
    pub file: TempPath,
    pub shape: Shape,
}

impl LocalArchive {
    pub async fn fingerprint(&self) -> Result<Fingerprint> {
        let path = self.file.to_path_buf();
        Ok(blocking(move || archive::fingerprint(&path)).await?)
    }

    /// For an archive that does not come from Pinot. `None` if it is damaged.
    pub async fn of(segment: &str, file: TempPath) -> Option<Self> {
        inspect(segment, file).await.ok()
    }
}

/// The archives of one half of a table.
pub(crate) struct Archives<'a> {
    pinot: &'a Pinot,
    spool: &'a Path,
    table: &'a str,
    kind: TableType,
    /// In the order in which they are tried.
    pub origins: &'static [Origin],
    pub throttle: Option<Arc<Throttle>>,
    /// Read only if a replica is needed.
    view: OnceCell<Placement>,
}

impl<'a> Archives<'a> {
    /// `table` has no type.
    pub fn of(engine: &'a Engine, pinot: &'a Pinot, table: &'a str, kind: TableType) -> Self {
        let origins = &[Origin::DeepStore, Origin::Replica];
        Self { pinot, spool: &engine.spool, table, kind, origins, throttle: None, view: OnceCell::new() }
    }

    /// The deep store's archive as a stream, which needs no room on the disk. Nothing has checked it.
    pub async fn open_stored(&self, segment: &str) -> Result<Option<Archive>> {
        self.open_at(&Place::DeepStore, segment).await
    }

    /// The first archive that is whole, in a file that is deleted when the result is dropped.
    pub async fn download(&self, segment: &str) -> Result<TempPath> {
        Ok(self.download_checked(segment, None).await?.file)
    }

    /// The first archive that is whole and, if one is given, has this CRC. If there is none, that is `Error::Failed`.
    pub async fn download_checked(&self, segment: &str, crc: Option<i64>) -> Result<LocalArchive> {
        self.first_whole(segment, |shape| crc.is_none() || shape.crc == crc).await
    }

    /// The first archive that is whole, and that Pinot would take for the recorded segment. It states the record's CRC.
    pub async fn download_recorded(&self, segment: &Segment) -> Result<TempPath> {
        let Some(crc) = segment.crc else { return self.download(&segment.name).await };
        let has_the_rows = |shape: &Shape| segment.data_crc.is_some() && shape.data_crc == segment.data_crc;
        let found = self.first_whole(&segment.name, |shape| shape.crc == Some(crc) || has_the_rows(shape)).await?;
        self.stating_crc(&segment.name, found, crc).await
    }

    pub async fn stating_crc(&self, segment: &str, archive: LocalArchive, crc: i64) -> Result<TempPath> {
        if archive.shape.crc == Some(crc) {
            return Ok(archive.file);
        }
        let restate = move |from: &Path, to: &Path| archive::restate_crc(from, to, crc).map(|()| true);
        self.edited(segment, archive.file, restate).await
    }

    /// The deep store's archive, or what is wrong with it. That follows "the archive of X".
    pub async fn stored(&self, segment: &Segment) -> Result<Result<LocalArchive, String>> {
        if segment.only_on_servers {
            return Ok(Err("was never stored".to_owned()));
        }
        // Twice, since the damage may have been done on the way here.
        for _ in 0..2 {
            let Some(archive) = self.open_stored(&segment.name).await? else { return Ok(Err("is missing".to_owned())) };
            match inspect(&segment.name, save(self.spool, &segment.name, archive).await?).await {
                Ok(archive) if segment.fits(&archive.shape) => return Ok(Ok(archive)),
                Ok(_) => return Ok(Err("is another than its record describes".to_owned())),
                Err(_) => {}
            }
        }
        Ok(Err("is damaged".to_owned()))
    }

    /// What a server packs from its replica.
    pub async fn of_server(&self, server: &str, segment: &str) -> Result<LocalArchive> {
        let found = self.download_from(&Place::Server(server.to_owned()), segment).await?;
        found.ok_or_else(|| Error::Failed(format!("{server} does not give its replica of {segment}.")))
    }

    async fn first_whole(&self, segment: &str, fits: impl Fn(&Shape) -> bool) -> Result<LocalArchive> {
        let mut first_fault = None;
        for origin in self.origins {
            for place in self.places(*origin, segment).await? {
                let fault = match self.download_from(&place, segment).await {
                    Ok(None) => continue,
                    Ok(Some(archive)) if fits(&archive.shape) => return Ok(archive),
                    Ok(Some(_)) => Error::Failed(format!(
                        "The archive of {segment} has another checksum than its record. Reload or push it, then try again."
                    )),
                    Err(error) => error,
                };
                first_fault.get_or_insert(fault);
            }
        }
        Err(first_fault.unwrap_or_else(|| self.missing(segment)))
    }

    /// The downloaded archive with another name and offsets. The part to edit can be anywhere in it.
    pub async fn with_identity(&self, original: TempPath, identity: &Identity) -> Result<TempPath> {
        let wanted = identity.clone();
        self.edited(&identity.name, original, move |from, to| archive::repack(from, to, &wanted)).await
    }

    /// `edit` writes one file from the other, or says that there is no need.
    async fn edited(
        &self,
        segment: &str,
        original: TempPath,
        edit: impl FnOnce(&Path, &Path) -> io::Result<bool> + Send + 'static,
    ) -> Result<TempPath> {
        let unusable = |error| {
            full_disk(self.spool, &error)
                .unwrap_or_else(|| Error::Failed(format!("The archive for {segment} cannot be edited: {error}.")))
        };
        let edited = NamedTempFile::new_in(self.spool).map_err(unusable)?.into_temp_path();
        blocking(move || Ok(if edit(&original, &edited)? { edited } else { original })).await.map_err(unusable)
    }

    async fn download_from(&self, place: &Place, segment: &str) -> Result<Option<LocalArchive>> {
        let Some(archive) = self.open_at(place, segment).await? else { return Ok(None) };
        inspect(segment, save(self.spool, segment, archive).await?).await.map(Some)
    }

    async fn places(&self, origin: Origin, segment: &str) -> Result<Vec<Place>> {
        if origin == Origin::DeepStore {
            return Ok(vec![Place::DeepStore]);
        }
        let view = self.view.get_or_try_init(|| self.pinot.external_view(self.table, self.kind)).await?;
        Ok(online_servers(view, segment).into_iter().map(Place::Server).collect())
    }

    async fn open_at(&self, place: &Place, segment: &str) -> Result<Option<Archive>> {
        let archive = match place {
            Place::DeepStore => self.pinot.stored_archive(self.table, segment).await?,
            Place::Server(server) => self.pinot.replica_archive(self.table, self.kind, segment, server).await?,
        };
        Ok(match &self.throttle {
            Some(throttle) => archive.map(|archive| archive.throttled(throttle.clone())),
            None => archive,
        })
    }

    fn missing(&self, segment: &str) -> Error {
        Error::Failed(if self.origins.contains(&Origin::Replica) {
            format!(
                "Neither the deep store nor a server has {segment}. If its servers are down, start them and resume."
            )
        } else {
            format!("The controller's deep store does not have {segment}.")
        })
    }
}

pub(crate) fn online_servers(view: &Placement, segment: &str) -> Vec<String> {
    let replicas = view.get(segment).into_iter().flatten();
    replicas.filter(|(_, state)| *state == "ONLINE").map(|(server, _)| server.clone()).collect()
}

pub(crate) async fn save(spool: &Path, segment: &str, archive: Archive) -> Result<TempPath> {
    let unsaved = |error| {
        full_disk(spool, &error)
            .unwrap_or_else(|| Error::Interrupted(format!("The download of {segment} broke off: {error}.")))
    };
    let file = NamedTempFile::new_in(spool).map_err(unsaved)?.into_temp_path();
    let pulse = Pulse::default();
    pulse.watch(segment, async { pulse.on(archive).save(&file).await.map_err(unsaved) }).await?;
    Ok(file)
}

async fn inspect(segment: &str, file: TempPath) -> Result<LocalArchive> {
    let inspected = blocking(move || archive::inspect(&file).map(|shape| LocalArchive { file, shape })).await;
    inspected.map_err(|error| Error::Failed(format!("The archive of {segment} is damaged or encrypted: {error}.")))
}

fn full_disk(spool: &Path, error: &io::Error) -> Option<Error> {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded).then(|| {
            Error::Failed(format!(
                "The disk under {} is full. Each segment in transfer needs twice the size of its archive there. Make room, then try again.",
                spool.display()
            ))
        })
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}
