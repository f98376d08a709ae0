//! Finds the rows in which two tables differ, exactly, and also while rows arrive.
//!
//! Both sides are digested by day. A part that is equal in any one reading is proved, and one that is not is read
//! again in smaller parts: by minute, then by a remainder of the rows' hashes, and at last row by row. Only those
//! last parts ever reach Decant, so its memory does not grow with the tables.

use decant_plan::{
    Time,
    checks::{
        answers::batches,
        compare::{
            Answers, Bucket, Cells, Difference, MOST_LISTED, Question, RowPair, differing, lasting, side_by_side,
        },
    },
    model::digest::{Grain, Grouping, Groups, HashFunction, Recipe, RowFilter},
};

use super::{level::Level, side::Side};
use crate::Result;

/// A part with no more rows than this is compared row by row.
const FEW_ROWS: u64 = 20_000;
/// So many rows are fetched of each side, to find those that belong together.
const ROWS_TO_PAIR: usize = 1000;
const REMAINDERS: u64 = 1 << 14;

/// Some rows that are not known to be equal.
struct Part {
    filters: Vec<RowFilter>,
    rows: u64,
    /// How many of the ways to split have been used on it.
    depth: usize,
}

struct Search<'a> {
    sides: [Side<'a>; 2],
    recipe: Recipe,
    /// The ways to split a part, in order.
    splits: Vec<Grouping>,
    level: Level,
    shows_rows: bool,
    answers: Answers,
}

/// With `shows_rows`, the result holds values of the tables, and must be neither stored nor logged.
pub(crate) async fn diff(mut sides: [Side<'_>; 2], by: Bucket, shows_rows: bool) -> Result<Answers> {
    let Question { buckets, terms, unmatched } = Question::of(sides[0].definition, sides[1].definition, by);
    let hashes = tokio::try_join!(sides[0].hash_function(), sides[1].hash_function())?;
    let hash = if hashes.0 == hashes.1 { hashes.0 } else { HashFunction::Md5 };
    let level = Level::between(&mut sides).await?;
    let by_minute = buckets.clone().map(|grain| Grouping::Time(Grain { minutes: 1, ..grain }));
    let by_remainder = [REMAINDERS, REMAINDERS * REMAINDERS].map(Grouping::Remainder);
    let answers = Answers {
        by: buckets.is_some().then_some(by),
        columns: terms.len() as u64,
        column_names: terms.iter().map(|term| term.column.clone()).collect(),
        skipped: unmatched,
        leads: level.leads(&sides).await?,
        ..Answers::default()
    };
    let splits = by_minute.into_iter().chain(by_remainder).collect();
    let search = Search { sides, recipe: Recipe { hash, terms }, splits, level, shows_rows, answers };
    search.run(buckets.map_or(Grouping::Nothing, Grouping::Time)).await
}

impl Search<'_> {
    async fn run(mut self, buckets: Grouping) -> Result<Answers> {
        let reading = self.read(&[], &buckets).await?;
        self.answers.rows = reading.each_ref().map(|groups| groups.values().map(|digest| digest.rows).sum());
        let only_right = reading[1].keys().filter(|key| !reading[0].contains_key(key));
        self.answers.buckets = (reading[0].len() + only_right.count()) as u64;
        for (key, rows) in differing(&reading) {
            let counts = reading.each_ref().map(|groups| groups.get(&key).map_or(0, |digest| digest.rows));
            let filters = vec![RowFilter::Groups(buckets.clone(), vec![key])];
            let Some(columns) = self.search_bucket(Part { filters, rows, depth: 0 }).await? else { continue };
            self.answers.differing += 1;
            if self.answers.differences.len() < MOST_LISTED {
                let bucket = self.answers.by.and_then(|_| Time::from_timestamp_millis(key));
                self.answers.differences.push(Difference { bucket, rows: counts, columns, arriving: false });
            }
        }
        // A search that has ended early keeps the leads that made it end, so that it never passes for a whole one.
        if !self.has_enough() {
            self.update_leads().await?;
        }
        if !self.answers.exceeds_leads() {
            self.answers.arriving = std::mem::take(&mut self.answers.differing);
            self.answers.differences.iter_mut().for_each(|difference| difference.arriving = true);
            self.answers.shown.clear();
        }
        Ok(self.answers)
    }

    /// A side that is not paused reads on meanwhile.
    async fn update_leads(&mut self) -> Result<()> {
        self.answers.leads = self.level.leads(&self.sides).await?;
        Ok(())
    }

    fn has_enough(&self) -> bool {
        let found: u64 = self.answers.only_on.iter().sum();
        let has_rows = if self.shows_rows { self.answers.shown.len() } else { found as usize } >= MOST_LISTED;
        has_rows && self.answers.exceeds_leads()
    }

    /// The columns that differ in it. Absent if it turns out to be equal.
    async fn search_bucket(&mut self, bucket: Part) -> Result<Option<Vec<String>>> {
        if self.has_enough() {
            return Ok(Some(Vec::new()));
        }
        let found_before = self.answers.only_on;
        let shown_before = self.answers.shown.len();
        let mut parts = vec![bucket];
        while let Some(part) = parts.pop().filter(|_| !self.has_enough()) {
            match self.splits.get(part.depth).filter(|_| part.rows > FEW_ROWS) {
                Some(grouping) => parts.extend(self.split(&part, grouping).await?.into_iter().rev()),
                None => self.compare_rows(&part.filters).await?,
            }
        }
        let shown = &self.answers.shown[shown_before..];
        let columns = self.answers.column_names.iter().enumerate();
        let columns = columns.filter(|(at, _)| shown.iter().any(|pair| pair.differs_at(*at)));
        Ok((self.answers.only_on != found_before).then(|| columns.map(|(_, name)| name.clone()).collect()))
    }

    async fn split(&self, part: &Part, grouping: &Grouping) -> Result<Vec<Part>> {
        let unequal = differing(&self.read(&part.filters, grouping).await?);
        let smaller = batches(unequal, FEW_ROWS).into_iter().map(|(keys, rows)| {
            let filters = [&part.filters[..], &[RowFilter::Groups(grouping.clone(), keys)]].concat();
            Part { filters, rows, depth: part.depth + 1 }
        });
        Ok(smaller.collect())
    }

    async fn compare_rows(&mut self, filters: &[RowFilter]) -> Result<()> {
        let first = self.read(filters, &Grouping::Hash).await?;
        let mut only_on = lasting(&first, &first);
        if only_on.iter().any(|rows| !rows.is_empty()) && self.level.catch_up(&self.sides).await? {
            only_on = lasting(&first, &self.read(filters, &Grouping::Hash).await?);
        }
        for side in [0, 1] {
            self.answers.only_on[side] += only_on[side].iter().map(|(_, rows)| rows).sum::<u64>();
        }
        let room = MOST_LISTED - self.answers.shown.len();
        if self.shows_rows && room > 0 {
            let pairs = self.fetch(filters, &only_on).await?;
            self.answers.shown.extend(pairs.into_iter().take(room));
        }
        if self.has_enough() {
            self.update_leads().await?;
        }
        Ok(())
    }

    async fn fetch(&self, filters: &[RowFilter], only_on: &[Vec<(i64, u64)>; 2]) -> Result<Vec<RowPair>> {
        let of_side = async |side: usize| -> Result<Vec<Cells>> {
            let hashes = Vec::from_iter(only_on[side].iter().map(|(hash, _)| *hash).take(ROWS_TO_PAIR));
            self.sides[side].fetch(&self.recipe, filters, hashes).await
        };
        Ok(side_by_side(tokio::try_join!(of_side(0), of_side(1))?.into()))
    }

    async fn read(&self, filters: &[RowFilter], grouping: &Grouping) -> Result<[Groups; 2]> {
        let [left, right] = self.sides.each_ref().map(|side| side.scan(&self.recipe, filters, grouping));
        Ok(tokio::try_join!(left, right)?.into())
    }
}
