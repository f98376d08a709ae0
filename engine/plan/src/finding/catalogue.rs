//! Every finding that Decant can make. Scripts rely on the codes, so a released one never changes.
//!
//! `docs/findings.md` is written from this file: run the unit tests with `DECANT_WRITE=1` after an edit.

/// Makes the enum, and for the manual the same entries as data.
macro_rules! catalogue {
    ($($title:literal $(, $intro:literal)? {
        $($effect:ident $($name:ident = $code:literal),+ : $meaning:literal;)+
    })+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Code {
            $($($(#[doc = $meaning] $name,)+)+)+
        }

        impl Code {
            pub fn as_str(self) -> &'static str {
                match self {
                    $($($(Self::$name => $code,)+)+)+
                }
            }
        }

        #[cfg(test)]
        pub(super) const SECTIONS: &[super::manual::Section] = &[$(super::manual::Section {
            title: $title,
            intro: concat!($($intro)?),
            rows: &[$((super::manual::Effect::$effect, &[$($code),+], $meaning)),+],
        }),+];
    };
}

catalogue! {
    "Any operation" {
        Blocker ClusterUnreachable = "cluster.unreachable": "No controller answers";
        Blocker ClusterRefused = "cluster.refused": "The credentials are wrong, or lack the rights";
        Blocker ClusterReadOnly = "cluster.read_only":
            "The plan would write to a [read-only](clusters.md#modes) cluster";
        Note ClusterVersion = "cluster.version":
            "Decant's tests have not [run](testing.md#pinot-versions) on this version of Pinot";
        Blocker AnswersKeyTtl = "answers.key_ttl":
            "Superseded rows in segments older than an upsert table's `metadataTTL` would count again. For a \
             replacement it is a warning";
        Blocker AnswersRefilled = "answers.refilled":
            "Servers would fill a column that old archives lack with other values than it has now. For a replacement \
             it is a warning";
        Halts AnswersHarmed = "answers.harmed":
            "A [probe](answers.md#probes) had the wrong count, or five of the last ten failed";
    }

    "Copy" {
        Blocker CopyNoSource = "copy.no_source": "The source has no such table";
        Blocker CopyNameExists = "copy.name_exists": "The target has a table of that name";
        Blocker CopyNameJustDropped = "copy.name_just_dropped":
            "Decant saw that name on the target within the last minute. A table that reuses it so soon may fail to \
             commit";
        Blocker CopySchemaDiffers = "copy.schema_differs": "The target has a different schema of that name";
        Blocker CopyTooFewInstances = "copy.too_few_instances":
            "A tenant, tag or pool has no live instances, or too few";
        Blocker CopyInvalid = "copy.invalid": "The target would reject or change the config";
        Blocker CopyBadEdit = "copy.bad_edit": "The edited config no longer fits the source's";
        Blocker CopyDeepStoreShared = "copy.deep_store_shared": "Both tables would keep their files in one place";
        Blocker CopyUnsupported = "copy.unsupported": "The table reads a stream other than Kafka";
        Blocker CopyEncrypted = "copy.encrypted": "The archives are encrypted";
        Blocker CopyNoFile = "copy.no_file": "Neither the deep store nor a server has a segment's file";
        Blocker CopyNoRecord = "copy.no_record": "A segment serves, but its record in ZooKeeper is gone";
        Warning CopyOffsetGap = "copy.offset_gap":
            "The source's offsets have a gap or an overlap, which the copy will have too";
        Warning CopyLogicalTable = "copy.logical_table":
            "A logical table is left behind, or will answer from a table that is not migrated. While it lacks one of \
             its tables it is a note";
        Blocker CopyNoRoom = "copy.no_room": "The target refuses uploads, since a server's disk is over its limit";
        Note CopyLimitsLifted = "copy.limits_lifted":
            "The storage quota or the check of times is off until the segments have arrived";
        Blocker CopyNoWatermark = "copy.no_watermark": "The source's offsets are missing, or are not numbers";
        Blocker CopyNoStream = "copy.no_stream": "An offline table has no watermarks to start from";
        Blocker CopyWatermarkExpired = "copy.watermark_expired":
            "Kafka does not hold the offset at which a partition would start. A job can find this too";
        Blocker CopyOtherTopic = "copy.other_topic", CopyOtherKafka = "copy.other_kafka":
            "The target would read another topic, or a Kafka that has other offsets. A job can find the second too";
        Blocker CopyStartIncomplete = "copy.start_incomplete":
            "The start positions do not name exactly the source's partitions";
        Blocker CopyCannotCommitSource = "copy.cannot_commit_source":
            "A forced commit could make the source's replicas differ";
        Blocker CopyRangeUnfit = "copy.range_unfit":
            "The time range is empty, has an end although the table consumes, or meets segments with no time";
        Stalls CopyCannotCommit = "copy.cannot_commit": "A table consumes, but does not commit";
        Warning CopyOtherBrokers = "copy.other_brokers":
            "The target reaches Kafka at another address or through a variable, and Decant cannot compare the two";
        Warning CopyOwnStart = "copy.own_start": "Decant cannot check your start positions against the source's data";
        Blocker CopyTableGone = "copy.table_gone":
            "The table that a running copy, top-up or deepening works on has been dropped";
        Blocker CopyWouldLoseRows = "copy.would_lose_rows":
            "A running copy or top-up would delete or overwrite rows that only the target has";
        Warning CopyTimeRange = "copy.time_range": "The range leaves segments out";
        Warning CopyShallow = "copy.shallow": "The copy will depend on the source's files";
        Warning CopyPassesThrough = "copy.passes_through": "Some archives cannot be pulled or referred to";
        Warning CopyDeepStoreUnknown = "copy.deep_store_unknown": "Decant cannot tell whether the deep store is shared";
        Warning CopyRightsUnknown = "copy.rights_unknown": "The target does not say whether Decant may write";
        Warning CopyServersDown = "copy.servers_down": "A server with the tag is dead or disabled";
        Warning CopyFileUnknown = "copy.file_unknown": "Some files could not be confirmed";
        Warning CopyRetention = "copy.retention": "The target's retention would purge copied segments";
        Warning CopySchedulesOff = "copy.schedules_off": "Minion task schedules stay off on the target";
        Warning CopyHistoryLeftOut = "copy.history_left_out": "The copy starts at the watermarks";
        Warning CopyConsumesAfresh = "copy.consumes_afresh":
            "A copy of the definition starts consuming by its own config";
        Warning CopyUnknownSettings = "copy.unknown_settings": "The target does not know some settings, and drops them";
        Warning CopyUnusedMapping = "copy.unused_mapping": "A mapped tag is not in the config";
        Note CopySchemaReused = "copy.schema_reused": "The target has the same schema already";
        Note CopyFromServers = "copy.from_servers": "Some files come from servers, whose admin ports Decant must reach";
        Note CopyPulled = "copy.pulled": "The target's controller must be able to read the source's files";
        Note CopyKafkaUnreachable = "copy.kafka_unreachable":
            "Kafka cannot be asked, so only the job can find an expired watermark";
        Note CopyPauseFlag = "copy.pause_flag":
            "Decant needs the right to write ZooKeeper through the target's controller";
        Note CopySourcePaused = "copy.source_paused":
            "The copy will consume, although the source does not. For an upsert table with a backlog it is a warning";
    }

    "Top-up and deepening" {
        Blocker FollowUpNoCopy = "follow_up.no_copy": "The table that the copy created is gone";
        Blocker TopUpNotOffline = "top_up.not_offline": "There is no offline half to top up";
        Blocker TopUpForeignSegments = "top_up.foreign_segments": "Segments were pushed or rebuilt on the target";
        Blocker TopUpLastCopy = "top_up.last_copy": "Segments that exist only on the copy would be removed or replaced";
        Blocker DeepenNotShallow = "deepen.not_shallow": "The copy has its own files already";
        Warning TopUpLosesRows = "top_up.loses_rows": "Their rows are lost, as you chose with `--lose-rows`";
        Warning TopUpRemoves = "top_up.removes": "Segments that the source has lost are removed from the copy";
        Warning TopUpSchemaDiffers = "top_up.schema_differs": "The two schemas differ";
        Note TopUpNothing = "top_up.nothing": "Nothing has changed";
    }

    "Undo" {
        Blocker UndoSourceGone = "undo.source_gone": "The source table no longer exists";
        Blocker UndoForeignSegments = "undo.foreign_segments":
            "Segments that the source lacks have been pushed into the copy, or rebuilt there";
        Blocker UndoLastCopy = "undo.last_copy": "The source has lost or changed rows that the copy has";
        Blocker UndoAhead = "undo.ahead": "The copy has consumed rows that the source has not";
        Blocker CopyFilesInUse = "copy.files_in_use":
            "A shallow copy depends on files that an undo, a top-up or a copy would delete or overwrite";
        Blocker UndoLogicalTable = "undo.logical_table": "A logical table answers from the copy";
        Blocker UndoNothing = "undo.nothing": "Nothing that the copy created is left";
        Warning UndoLosesRows = "undo.loses_rows":
            "Rows that exist only on the copy are lost, as you chose with `--lose-rows`";
        Note UndoKept = "undo.kept": "Something stays, because the copy did not create it or it has changed since";
    }

    "Rebalance" {
        Blocker RebalanceRunning = "rebalance.running": "Pinot is rebalancing the table already";
        Blocker RebalanceUnknown = "rebalance.unknown": "The table's state or its dry run cannot be read";
        Blocker RebalanceRefused = "rebalance.refused":
            "There is no placement, mostly because a tag has too few servers, or this Pinot would ignore an option";
        Blocker RebalanceReceiverDown = "rebalance.receiver_down":
            "A server that would receive replicas is dead, disabled or restarting";
        Blocker RebalanceDonorDown = "rebalance.donor_down":
            "A dead or disabled server holds moving segments, and Pinot would wait for it. Downtime mode does not \
             wait for a dead one";
        Blocker RebalanceFloor = "rebalance.floor": "`minAvailableReplicas` leaves no replica free to move";
        Blocker RebalanceDisabled = "rebalance.disabled": "A disabled table can move only with downtime";
        Blocker RebalanceNoFile = "rebalance.no_file":
            "A segment with no deep-store copy could lose every serving replica at once";
        Blocker RebalanceDiskFull = "rebalance.disk_full": "A disk would pass its limit, by default 90%";
        Blocker RebalanceSplitPartition = "rebalance.split_partition":
            "An upsert or dedup partition would lie on different servers";
        Halts RebalanceTagsChanged = "rebalance.tags_changed":
            "The server to be drained has been given a tag since the plan";
        Note RebalanceUntagged = "rebalance.untagged": "A drain has stopped: *Give the tags back*";
        Warning RebalanceDowntime = "rebalance.downtime":
            "Queries will miss segments, as with any table of one replica";
        Warning RebalanceRoutingMode = "rebalance.routing_mode":
            "With `multiStageReplicaGroup` routing, queries miss moving segments without an error";
        Warning RebalanceCountsTwice = "rebalance.counts_twice":
            "Queries on an upsert table can count a segment twice just after it has moved";
        Note RebalanceRereads = "rebalance.rereads": "Queries lack the newest rows while a moved consumer catches up";
        Warning RebalanceUnhealthy = "rebalance.unhealthy": "Replicas are in error, or stay on a server that is down";
        Warning RebalanceDiskTight = "rebalance.disk_tight": "By Pinot's pre-check, a disk could overfill on the way";
        Warning RebalanceBestEfforts = "rebalance.best_efforts": "The replica floor may not hold";
        Warning RebalanceTablesUnknown = "rebalance.tables_unknown": "Tables that may belong to the job cannot be read";
        Note RebalanceNothing = "rebalance.nothing", RebalanceUneven = "rebalance.uneven":
            "Why the result is empty or uneven, and the setting that would change it";
        Note RebalancePrecheck = "rebalance.precheck": "Another of Pinot's pre-checks fails";
        Note RebalanceDiskUnknown = "rebalance.disk_unknown": "The room on some receivers is unknown";
        Note RebalanceEstimate = "rebalance.estimate": "Pinot cannot preview this placement";
        Note RebalanceRetries = "rebalance.retries": "Pinot may start the job again by itself";
    }

    "Stalls",
    "A job that moves replicas names why it stands still. The words in italics are buttons, and `decant jobs ID \
     --remedy ACTION` does the same." {
        Stalls StallFrozen = "stall.frozen":
            "A server's admin port is silent, while others answer. The job goes on after the thaw";
        Stalls StallDead = "stall.dead":
            "A server has left ZooKeeper, or its admin port refuses. Start it, or cancel and drain it in downtime \
             mode";
        Stalls StallUnresponsive = "stall.unresponsive":
            "A server has not read Helix's messages for 10 s. A frozen or dead one has this name when Decant \
             cannot reach admin ports";
        Stalls StallDisabled = "stall.disabled": "A server's config says that it is disabled: *Enable it*";
        Stalls StallIdle = "stall.idle": "A server has been sent nothing for 10 s: *Wake Helix*";
        Stalls StallMissingFile = "stall.missing_file", StallError = "stall.error":
            "A replica is in error, without or with its file in the deep store. Fix that, then *Reset and go on*";
        Stalls StallController = "stall.controller":
            "The heartbeat of Pinot's job has stopped: *Run again*. If every replica is at its target already, \
             Decant closes Pinot's job itself";
        Stalls StallUnknown = "stall.unknown":
            "Decant cannot read the cluster, and keeps trying within the job's limit";
    }

    "Tiers",
    "A plan can also have the findings of a rebalance." {
        Blocker TiersInvalid = "tiers.invalid", TiersRejected = "tiers.rejected":
            "The policy is incomplete, or Pinot's validation rejects the config";
        Blocker TiersUpsert = "tiers.upsert": "An upsert table cannot have tiers";
        Blocker TiersDedup = "tiers.dedup": "A tier would take segments whose keys a dedup table still needs";
        Blocker TiersTooFewServers = "tiers.too_few_servers": "A tag has no servers, or fewer than the replicas";
        Blocker TiersNoEndTime = "tiers.no_end_time": "A segment has no end time, so Pinot would fail every move";
        Blocker TiersDirectoryUnsupported = "tiers.directory_unsupported": "Servers would ignore a tier's directory";
        Blocker TiersDirectoryChanged = "tiers.directory_changed":
            "A tier changes its directory but not its name, so no server would report the move";
        Warning TiersDirectoryUnknown = "tiers.directory_unknown": "The servers' directory settings cannot be read";
        Warning TiersServersDown = "tiers.servers_down": "A server with the tag is dead or disabled";
        Warning TiersUnreachable = "tiers.unreachable": "Retention or another tier takes all of a tier's segments";
        Warning TiersOverflow = "tiers.overflow": "A server's disk would overflow";
        Warning TiersDroppedKeys = "tiers.dropped_keys": "Pinot does not know a key of a tier, and drops it";
        Warning TiersUnread = "tiers.unread": "Some segments' records are unknown";
        Note TiersUnknownSegments = "tiers.unknown_segments": "A fixed tier lists segments that the table lacks";
        Note TiersOverrides = "tiers.overrides": "Index overrides apply at a replica's next load";
        Note TiersRelocator = "tiers.relocator": "Pinot's own relocator may move data at any time";
    }

    "Refresh and restore" {
        Blocker EditConflict = "edit.conflict":
            "Somebody else has changed a setting of this edit since it began. A tier policy can have this too";
        Blocker RefreshRejected = "refresh.rejected": "Pinot's validation rejects the change";
        Blocker RefreshMasked = "refresh.masked": "A mask has no saved secret behind it";
        Blocker RefreshUpsertKey = "refresh.upsert_key":
            "A setting that decides which row of a key counts would change: the key, its hash, the comparison, the \
             mode, or the rules for partial, late and deleted rows";
        Blocker RefreshMultiValue = "refresh.multi_value": "A column would change between one value and a list";
        Blocker RefreshTypeMisfits = "refresh.type_misfits", RefreshTypeUntested = "refresh.type_untested":
            "Values do not convert, or no query can show that they do";
        Blocker RefreshTypeStream = "refresh.type_stream", RefreshTypeDefaults = "refresh.type_defaults":
            "A consumer would drop rows, or `continueOnError` would write defaults";
        Blocker RefreshNullValue = "refresh.null_value": "A new type would change the value that stands for a null";
        Blocker RefreshTimeUnit = "refresh.time_unit":
            "Stored values would stand for other instants. Without a type change it is a warning";
        Blocker RefreshPreprocessOff = "refresh.preprocess_off":
            "`skipSegmentPreprocess` makes Pinot leave segments as they are";
        Blocker RefreshNoMinion = "refresh.no_minion", RefreshNoArchive = "refresh.no_archive":
            "A rebuild lacks a live minion, or a segment's archive";
        Blocker RefreshQueueStopped = "refresh.queue_stopped": "Somebody has stopped Pinot's queue of refresh tasks";
        Blocker RefreshQuota = "refresh.quota":
            "The table is over its storage quota, so Pinot would refuse rebuilt archives. Without a rebuild it is a warning";
        Blocker RefreshStrangeTimes = "refresh.strange_times":
            "Pinot would refuse rebuilt archives whose times lie outside 1971 to 2071";
        Blocker RefreshOverruled = "refresh.overruled":
            "Pinot would refuse or alter a replication, a dimension table's quota, or a change from STRING to BOOLEAN";
        Blocker RefreshTooFewServers = "refresh.too_few_servers": "A new instance assignment needs more servers";
        Blocker RefreshStreamUnusable = "refresh.stream_unusable":
            "The new topic cannot be read, or lacks the table's offsets. Brokers that Decant cannot reach are a warning";
        Blocker RefreshBackupUnusable = "refresh.backup_unusable":
            "The place for backups cannot be used, or is too small";
        Warning RefreshCannotCommit = "refresh.cannot_commit":
            "Pinot will not force a commit of this table. With a type change it is a blocker";
        Warning RefreshOtherTopic = "refresh.other_topic": "Consumers go on at the same offsets in another topic";
        Warning RefreshUntried = "refresh.untried":
            "A paused table cannot try new stream settings. As a note, a new decoder needs messages to prove itself";
        Warning RefreshRefills = "refresh.refills": "Servers will apply a default or formula that was changed earlier";
        Warning RefreshMaxLength = "refresh.max_length":
            "A smaller `maxLength` makes a rebuild cut text. With a rebuild it is a blocker";
        Warning RefreshFormulaInput = "refresh.formula_input":
            "A formula reads a column that the segments lack, or stands in the schema, so old rows get the default";
        Warning RefreshFormulaUnchecked = "refresh.formula_unchecked":
            "No query can repeat a new column's formula, so the job ends unverified";
        Warning RefreshMixedTypes = "refresh.mixed_types": "Queries on a column fail until every segment is converted";
        Warning RefreshTypeLossy = "refresh.type_lossy", RefreshTypeNarrower = "refresh.type_narrower":
            "Stored values would change, or later ones could";
        Warning RefreshColumnRemoved = "refresh.column_removed", RefreshRetention = "refresh.retention":
            "A column goes, or retention becomes shorter";
        Warning RefreshUnrecognised = "refresh.unrecognised", RefreshDroppedKeys = "refresh.dropped_keys":
            "Decant, or Pinot, does not know a setting";
        Warning RefreshUnanswered = "refresh.unanswered",
                RefreshReplicaErrors = "refresh.replica_errors",
                RefreshRebalancing = "refresh.rebalancing":
            "Some replicas cannot be judged";
        Warning RefreshFilter = "refresh.filter": "A rebuild drops the rows that match the table's filter";
        Warning RefreshUpsertSnapshots = "refresh.upsert_snapshots":
            "Rebuilt upsert segments must be scanned again for their keys";
        Warning RefreshNoBackup = "refresh.no_backup": "The rebuild cannot be undone";
        Warning RefreshScheduledTask = "refresh.scheduled_task":
            "The table's own refresh task would overwrite archives unchecked";
        Note RefreshNewSegmentsOnly = "refresh.new_segments_only", RefreshNothing = "refresh.nothing":
            "A change will not reach old segments, or there is nothing to do";
        Note RefreshRestartsConsumers = "refresh.restarts_consumers": "The job starts stopped partitions again";
        Halts RefreshTakenBack = "refresh.taken_back":
            "The change stopped a partition or made it drop rows, so the job has put the old config and schema back";
        Halts RefreshStillStopped = "refresh.still_stopped":
            "A partition that had stopped before the job does not consume with the change either";
        Stalls RefreshSlowCommit = "refresh.slow_commit": "Consuming segments have not committed 30 s after the request";
        Halts RefreshReloadFailed = "refresh.reload_failed",
              RefreshUntouched = "refresh.untouched",
              RefreshRowsChanged = "refresh.rows_changed":
            "A reload failed, also in a move between directories, a round achieved nothing, or a row count \
             changed";
        Halts RefreshCanaryDiffers = "refresh.canary_differs": "The first rebuilt segments give other answers";
        Halts RefreshDefinitionChanged = "refresh.definition_changed":
            "The config or schema is no longer the reviewed one when a rebuild begins or resumes";
        Blocker RestoreIncomplete = "restore.incomplete", RestoreNothing = "restore.nothing":
            "The backup lacks archives, or none is replaced";
        Warning RestoreTypes = "restore.types": "Data types change back";
        Note RestoreConfigStays = "restore.config_stays": "The config is not restored";
    }

    "Snapshot and recovery", "Both also make the findings of a [copy](#copy)." {
        Blocker StoreUnusable = "store.unusable": "The store does not answer, refuses the console, or lacks room";
        Blocker StoreDamaged = "store.damaged":
            "Files are missing or damaged. A job that finds one fails before it writes to the cluster";
        Blocker SnapshotUnanswered = "snapshot.unanswered": "Queries on the table fail, so its rows cannot be digested";
        Blocker SnapshotUnfinished = "snapshot.unfinished": "A copy or a recovery has not finished the table";
        Warning SnapshotConsumingRows = "snapshot.consuming_rows": "Kafka has dropped rows that are in no archive yet";
        Warning SnapshotPrunes = "snapshot.prunes": "The retention rule removes older snapshots";
        Blocker RecoverNoSource = "recover.no_source": "There is no snapshot, and no definition that Decant has seen";
        Blocker RecoverSecrets = "recover.secrets": "The config has masks that this console cannot fill";
        Blocker RecoverNothingLost = "recover.nothing_lost": "The table is alive, and lacks nothing that can come back";
        Blocker RecoverSchemaChanged = "recover.schema_changed": "A living table has dropped or retyped a saved column";
        Blocker RecoverTableChanged = "recover.table_changed":
            "While a job runs: the table is gone, or has gained segments that the recovery must not double or drop";
        Blocker RecoverOnlyRecord = "recover.only_record": "A lost segment still has its record, so Pinot would discard its archive";
        Blocker RecoverMixed = "recover.mixed": "Deleted archives overlap in their offsets, or state none";
        Warning RecoverSkips = "recover.skips":
            "Kafka has dropped messages that are in no archive. The start needs their count. A job asks again if it has grown";
        Warning RecoverNoSnapshot = "recover.no_snapshot", RecoverNoArchives = "recover.no_archives":
            "The archives come from `Deleted_Segments`, or there are none";
        Warning RecoverPassedOver = "recover.passed_over": "A store or a manifest that may be newer cannot be read";
        Warning RecoverDoubtful = "recover.doubtful": "Missing segments stay out, since others may have their rows";
        Warning RecoverOtherTable = "recover.other_table": "The living table only has the name of the saved one";
        Warning RecoverKeys = "recover.keys": "A dedup or upsert table has gone on without the lost segments' keys";
        Note RecoverLeftOut = "recover.left_out": "Segments that were rightly deleted, or pushed after the snapshot, stay out";
    }

    "Cut-over", "It also shows the blockers of its top-ups and its snapshot." {
        Blocker CutOverUnfit = "cut_over.unfit": "A table is gone or has been replaced, or the copy is partial or shallow";
        Blocker CutOverDiffers = "cut_over.differs": "While a job runs: the target does not have the source's rows";
        Warning CutOverDrift = "cut_over.drift": "The target's schema or config is not what a copy would give it now";
        Warning CutOverLogicalTable = "cut_over.logical_table": "A logical table keeps Pinot from dropping the source";
        Warning CutOverNoSnapshot = "cut_over.no_snapshot": "The settings have no store";
        Warning CutOverWayBack = "cut_over.way_back":
            "Kafka is near dropping messages that the paused source has not read, or has. It is a note if Kafka cannot be asked";
        Note CutOverMoveClients = "cut_over.move_clients", CutOverGrace = "cut_over.grace": "The job waits for you";
    }

    "Repair, pause and resume" {
        Blocker RepairNoRemedy = "repair.no_remedy":
            "Something is wrong that no repair mends. It is a warning if the plan mends something else";
        Blocker RepairUnrecoverable = "repair.unrecoverable":
            "Neither the deep store nor a replica is known to have some segments' rows. A warning in the same way";
        Warning RepairSkips = "repair.skips", RepairDiscards = "repair.discards":
            "Kafka has dropped unread messages, or rows are deleted. The start needs their count. A job halts if it has grown";
        Warning RepairReplaces = "repair.replaces": "A replica with other rows is overwritten by the archive";
        Warning RepairStreamUnknown = "repair.stream_unknown":
            "Whether the stream still has the unread messages is unknown, or it ends before them";
        Warning RepairMayDouble = "repair.may_double":
            "A partition is read from its start, and other segments may have its rows";
        Note RepairNothing = "repair.nothing", RepairUnchecked = "repair.unchecked":
            "There is nothing to do, or the plan has not read every archive and replica";
        Halts RepairFailed = "repair.failed": "A remedy did not work on its first segment or partition, and is not repeated";
        Stalls RepairSlowCommit = "repair.slow_commit": "A consuming segment has not committed 30 s after the request";
        Blocker PauseRefused = "pause.refused": "Its consumers could not commit what they hold";
        Note PauseMargin = "pause.margin": "How much Kafka keeps, which bounds the length of the pause";
        Warning ResumePausedByPinot = "resume.paused_by_pinot": "Pinot paused the table, and will again while its reason holds";
    }

    "Safe to stop, and replace",
    "In the plan of a replacement these blockers are warnings, since no wait helps a table with one replica. The \
     job holds at any that is worse than in its plan, and always at `stop.only_copy`." {
        Blocker StopLastReplica = "stop.last_replica": "Segments would lose their last serving replica";
        Blocker StopOnlyCopy = "stop.only_copy": "Neither the deep store nor another server has some segments";
        Blocker StopPeerBehind = "stop.peer_behind": "The consumers that would stay are behind one that would stop";
        Blocker StopLastBroker = "stop.last_broker": "Tables would lose their last broker";
        Blocker StopLastController = "stop.last_controller": "No controller would be left";
        Blocker StopUnknown = "stop.unknown": "Health, routing or a table's state cannot be read";
        Warning StopPeerAbsent = "stop.peer_absent": "A peer that ZooKeeper lists does not answer, or gets no queries";
        Warning StopPeerUnconfirmed = "stop.peer_unconfirmed": "Brokers with adaptive selection do not show whether they would use a peer";
        Warning StopRebalancing = "stop.rebalancing": "A rebalance would stall, or end with its controller";
        Note StopOneLeft = "stop.one_left", StopConsuming = "stop.consuming":
            "Segments would be down to one replica, or must be read from the stream again";
        Note ReplaceDead = "replace.dead": "The server is dead already";
        Waits ReplaceRunPredownload = "replace.run_predownload",
              ReplaceSwap = "replace.swap",
              ReplaceStart = "replace.start":
            "It is your turn";
        Waits ReplaceIsOld = "replace.is_old", ReplaceIsNew = "replace.is_new":
            "The process changed before the swap, and only you know which it is";
        Stalls ReplacePartial = "replace.partial", ReplaceSilent = "replace.silent":
            "The predownload did not complete, or has not reported for a minute";
        Stalls ReplaceRouting = "replace.routing": "A broker cannot confirm that the old server is out of routing";
    }

    "Restart and retire", "Before each wave, a restart also holds at the findings of safe to stop that its plan did not have." {
        Blocker RestartShort = "restart.short": "Segments have one serving replica left, and the job would not bring another back";
        Blocker RestartDisabled = "restart.disabled": "An instance is disabled, or its config cannot be read";
        Blocker RestartPod = "restart.pod": "Kubernetes has no StatefulSet pod for an instance, or lets Decant evict none";
        Warning RestartSingleReplica = "restart.single_replica": "Tables with one replica miss rows while their server restarts";
        Warning RestartOnlyBroker = "restart.only_broker", RestartOnlyController = "restart.only_controller":
            "No other instance can stand in";
        Warning RestartLeftOut = "restart.left_out": "Instances that are not live, and were not named, are not restarted";
        Warning RestartUnrouted = "restart.unrouted": "A named server is out of routing, and the job will put it back";
        Warning RestartUnbound = "restart.unbound": "A Kubernetes restarter does not say which of several clusters it is for";
        Note RestartMinions = "restart.minions": "A minion's restart ends the tasks that it runs";
        Waits RestartNow = "restart.now": "It is your turn";
        Waits RestartUnclear = "restart.unclear": "An instance has a new session, and only you know whether it has restarted";
        Stalls RestartHeld = "restart.held": "Somebody else has taken a server of the wave out of routing, or disabled it";
        Stalls RestartRouting = "restart.routing": "A broker cannot confirm that the wave is out of routing";
        Stalls RestartBudget = "restart.budget": "A disruption budget allows no eviction now";
        Stalls RestartSlow = "restart.slow": "An instance makes no progress, or its consumers cannot be compared";
        Halts RestartFailed = "restart.failed": "The restarter failed, or an instance did not return in time";
        Blocker PutBackBusy = "put_back.busy": "A running job has the server";
        Warning PutBackPending = "put_back.pending": "A job that has stopped asked for a restart, which has not happened yet";
        Blocker PutBackNothing = "put_back.nothing": "Its queries are not disabled, or it is dead";
        Warning RetireReplicaGroups = "retire.replica_groups": "The stored replica groups of a table that does not move name the server";
        Waits RetireStop = "retire.stop": "It is your turn";
        Halts RetireNotEmpty = "retire.not_empty": "A table names a server again, or it has a tag again";
    }
}
