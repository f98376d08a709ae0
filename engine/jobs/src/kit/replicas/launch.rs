//! Checks a table's dry run once more, records its target, and asks Pinot to rebalance it.

use std::{
    collections::{BTreeMap, BTreeSet},
    slice,
    sync::Arc,
    time::Duration,
};

use decant_pinot::{Launch, Pinot};
use decant_plan::{
    checks::moves::{
        Moves, Outlook, Sizes, Target, check_disks, check_options, check_table, commits_first, follow::Asked,
    },
    checks::release,
    finding::{Code, Finding, Level},
    model::{
        Disk, Layout, Options, Preview, Release,
        options::{BATCH, FORCE_COMMIT},
    },
    picture::{Picture, Segments, Table},
    review::Review,
    seen::Seen,
    tags,
};

use super::{mover::Mover, notes};
use crate::{
    Channel, Engine, Error, Result,
    watcher::{Fresh, Watcher},
};

const BATCH_IN_A_WINDOW: u32 = 20;

impl Mover<'_> {
    pub(super) async fn launch(&self, watcher: &Watcher) -> Result<()> {
        let name = self.name();
        self.say(format!("Checking Pinot's dry run of {name} once more."));
        let picture = watcher.look(Fresh::NewRecords(&[name.to_owned()])).await?.picture;
        let may_have_asked = self.asked().await? == Asked::Maybe;
        if may_have_asked && let Some(running) = picture.running_rebalance(name) {
            return self.note(Asked::Running { id: running.original_id().to_owned() }).await;
        }
        let (table, segments) = self.table(&picture)?;
        let options = self.options(release_of(&watcher.pinot()).await?);
        let preview = watcher.pinot().preview(name, &options, false).await?;
        let sizes = Sizes::of(&segments, preview.average_bytes);
        self.require_safe(watcher, &picture, &table, &Ok(preview.clone()), &options).await?;
        // The dry run stands in for Pinot's answer, which may be lost.
        let earlier = self.job.journal.read(&notes::moves(name)).await?;
        self.record_target(&segments, &preview.target, sizes, earlier.as_ref()).await?;

        self.say(format!("Asking Pinot to rebalance {name}."));
        let _together = self.job.uninterrupted().await;
        let options = options.with(FORCE_COMMIT, commits_first(&table, &options));
        let (asked, target) = self.ask(watcher, &options, may_have_asked).await?;
        if !target.names().is_empty() {
            self.record_target(&segments, &target, sizes, earlier.as_ref()).await?;
        }
        if let Asked::Running { id } = &asked {
            self.job.event(format!("Pinot began to rebalance {name}, as its job {id}")).await?;
        }
        self.note(asked).await
    }

    /// Pinot can be stopped only between steps, so a window needs small ones.
    fn options(&self, release: Option<Release>) -> Options {
        let mut options = self.work.options.clone();
        if self.job.window().is_some()
            && options.number(BATCH) < 0
            && release.is_none_or(Release::rebalances_in_batches)
        {
            options = options.with(BATCH, BATCH_IN_A_WINDOW);
        }
        release.map_or(options.clone(), |release| release.rebalance_options(&options))
    }

    async fn require_safe(
        &self,
        watcher: &Watcher,
        picture: &Picture,
        table: &Arc<Table>,
        preview: &Seen<Preview>,
        options: &Options,
    ) -> Result<()> {
        let (outlook, mut findings) = check_table(picture, table, preview, options);
        let disks = disks(watcher, picture, slice::from_ref(table)).await;
        findings.extend(check_disks(&Outlook::of(picture, Vec::from_iter(outlook), &disks), options));
        findings.extend(check_options(options));
        match findings.iter().find(|finding| self.is_stopped_by(finding)) {
            Some(finding) => Err(Error::Failed(format!("{}. {} {}", finding.title, finding.cause, finding.remedy))),
            None => Ok(()),
        }
    }

    fn is_stopped_by(&self, finding: &Finding) -> bool {
        let plan = &self.job.plan;
        let was_reviewed = plan.review.checks.findings.iter().any(|reviewed| reviewed.code == finding.code);
        let is_downtime = finding.is(Code::RebalanceDowntime);
        match finding.level {
            Level::Blocker => true,
            // Consent to downtime in one table is none for another.
            Level::Warning if is_downtime && self.work.tables.len() > 1 => !self.work.tables[self.index].with_downtime,
            // Nobody has reviewed the options of a rebalance that was started elsewhere.
            Level::Warning if is_downtime || plan.created_by.door == Channel::Pinot => !was_reviewed,
            Level::Warning | Level::Note => false,
        }
    }

    /// Also returns the target that Pinot works towards.
    async fn ask(&self, watcher: &Watcher, options: &Options, may_have_asked: bool) -> Result<(Asked, Layout)> {
        let name = self.name();
        self.note(Asked::Maybe).await?;
        let refusal = match watcher.pinot().rebalance(name, options).await {
            Ok((Launch::Running(id), target)) => return Ok((Asked::Running { id }, target)),
            Ok((Launch::Ended(id), target)) => {
                if let Some(id) = id {
                    self.claim(&id).await?;
                }
                return Ok((Asked::Ended, target));
            }
            Ok((Launch::Refused(why), _)) => why,
            // An earlier request of this job has landed after all. The next attempt follows it.
            Err(error) if error.status() == Some(409) && may_have_asked => {
                return Err(Error::Interrupted(error.to_string()));
            }
            Err(error) if matches!(error.status(), Some(400..=499)) && !error.is_transient() => error.to_string(),
            Err(error) => return Err(error.into()),
        };
        self.note(Asked::Not).await?;
        Err(Error::Failed(format!("Pinot refused to rebalance {name}: {refusal}")))
    }

    /// Pinot does not record the target of a job, so that of somebody else's comes from a dry run with its options.
    pub(super) async fn estimate_target(&self, watcher: &Watcher) -> Result<()> {
        let name = self.name();
        self.say(format!("Asking Pinot where {name} is going."));
        let picture = watcher.look(Fresh::NewRecords(&[name.to_owned()])).await?.picture;
        let (_, segments) = self.table(&picture)?;
        let preview = watcher.pinot().preview(name, &self.work.options, false).await?;
        if let Some(why) = preview.refusal {
            return Err(Error::Failed(format!("Pinot cannot say where {name} is going: {why}")));
        }
        self.record_target(&segments, &preview.target, Sizes::of(&segments, preview.average_bytes), None).await
    }

    /// `earlier` are the moves of this job's last request, from whose start progress is still counted.
    async fn record_target(
        &self,
        now: &Segments,
        target: &Layout,
        sizes: Sizes,
        earlier: Option<&Moves>,
    ) -> Result<()> {
        let journal = &self.job.journal;
        journal.write(&notes::target(self.name()), &Target::new(target, !now.ideal.enabled)).await?;
        journal.write(&notes::moves(self.name()), &Moves::between(now, target, sizes).after(earlier)).await
    }
}

/// Absent too if Decant's account may not ask.
async fn release_of(pinot: &Pinot) -> Result<Option<Release>> {
    match pinot.release().await {
        Err(error) if error.status() == Some(403) => Ok(None),
        release => Ok(release?),
    }
}

/// Blocks a plan whose options this cluster's Pinot would ignore.
pub(crate) async fn check_options_for_release(
    engine: &Engine,
    review: &mut Review,
    cluster: &str,
    options: &Options,
) -> Result<()> {
    if *options != Options::default() && !review.checks.any(Level::Blocker) {
        let release = release_of(&*engine.pinot(cluster).await?).await?;
        review.checks.add(release::ignored_options(release, options));
    }
    Ok(())
}

/// Of the live servers that have a tag of one of these tables.
pub(crate) async fn disks(watcher: &Watcher, picture: &Picture, tables: &[Arc<Table>]) -> BTreeMap<String, Disk> {
    let mut tags = BTreeSet::new();
    for table in tables {
        if let Ok(config) = &table.config {
            tags.extend(tags::of_servers(config, table.kind).into_iter().map(|used| used.tag));
        }
    }
    let facts =
        watcher.server_facts(picture, Duration::ZERO, |server| server.tags.iter().any(|tag| tags.contains(tag))).await;
    facts.into_iter().filter_map(|(server, facts)| Some((server, facts.disk?))).collect()
}
