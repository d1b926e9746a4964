//! A lazy region does just what the full rule does, whether or not it is materialized.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::device::{FakeDevice, HOST_SIZE};
use super::random::items;
use super::{item, maps_of};
use crate::abi::{Attach, Attaching, MapItem, Maps, Modifiers, Pointee};
use crate::mapping::storage::entry::POINTER;
use crate::mapping::{MapError, Plan, Table};
use crate::support::Span;

#[derive(Clone, Debug)]
struct Directive {
    items: Vec<MapItem>,
    attaches: Vec<Attach>,
}

/// What another thread does while the kernel runs.
#[derive(Clone, Debug)]
enum Meanwhile {
    Nothing,
    Enter(Directive),
    Exit(Directive),
    Region(Directive),
}

#[derive(Clone, Debug)]
enum Step {
    Enter(Directive),
    Exit(Directive),
    Region(Directive, Meanwhile),
}

fn directive() -> impl Strategy<Value = Directive> {
    use Modifiers as M;
    let modifiers = [(M::TO, 0.6), (M::FROM, 0.6), (M::ALWAYS, 0.05), (M::HOLD, 0.03), (M::PRESENT, 0.03)];
    let when = prop::sample::select(vec![Attaching::IfNew, Attaching::Always, Attaching::WithStorage]);
    // Pointers lie at the start of an item or soon after it, and point to the start of one.
    let attach = (0..4usize, 0..3usize, prop::bool::weighted(0.05), 0..4usize, when);
    (items(&modifiers), prop::option::weighted(0.2, 0..4usize), prop::collection::vec(attach, 0..3)).prop_map(
        |(mut items, lookup, attaches)| {
            let count = items.len();
            if let Some(index) = lookup {
                let span = items[index % count].span;
                items.push(MapItem { is_mapped: false, ..item(span.start, span.size(), M::empty()) });
            }
            let attach = |(container, slot, is_descriptor, pointee, when): (usize, usize, bool, usize, _)| {
                let start = (items[container % count].span.start / POINTER + slot) * POINTER;
                let pointer = Span { start, end: start + if is_descriptor { 2 * POINTER } else { POINTER } };
                let MapItem { span, base: value, .. } = items[pointee % count];
                let pointee = match when {
                    Attaching::WithStorage => Pointee::Item(pointee % count),
                    _ => Pointee::At(span.start),
                };
                (pointer.end <= HOST_SIZE).then_some(Attach { pointer, value, pointee, when })
            };
            Directive { attaches: attaches.into_iter().filter_map(attach).collect(), items }
        },
    )
}

fn step() -> impl Strategy<Value = Step> {
    let meanwhile = prop_oneof![
        3 => Just(Meanwhile::Nothing),
        1 => directive().prop_map(Meanwhile::Enter),
        1 => directive().prop_map(Meanwhile::Exit),
        1 => directive().prop_map(Meanwhile::Region),
    ];
    prop_oneof![
        1 => directive().prop_map(Step::Enter),
        1 => directive().prop_map(Step::Exit),
        4 => (directive(), meanwhile).prop_map(|(directive, meanwhile)| Step::Region(directive, meanwhile)),
    ]
}

/// Some regions repeat the directive that mapped their data, which independent ones almost never would.
fn program() -> impl Strategy<Value = Vec<Step>> {
    let repeated = (directive(), any::<bool>()).prop_map(|(directive, is_unmapped_meanwhile)| {
        let meanwhile =
            if is_unmapped_meanwhile { Meanwhile::Exit(directive.clone()) } else { Meanwhile::Nothing };
        vec![Step::Enter(directive.clone()), Step::Region(directive, meanwhile)]
    });
    let steps = prop_oneof![6 => step().prop_map(|step| vec![step]), 1 => repeated];
    prop::collection::vec(steps, 1..10).prop_map(|steps| steps.concat())
}

impl Directive {
    fn maps(&self) -> Maps {
        let mut maps = maps_of(&self.items);
        self.attaches.iter().for_each(|&attach| maps.attach(attach));
        maps
    }
}

type Rule = fn(&Table, &Maps, &mut Plan, &mut FakeDevice) -> Result<(), Box<MapError>>;

struct Run {
    table: Table,
    device: FakeDevice,
    start_region: Rule,
    /// All that the program could have seen.
    seen: Vec<String>,
    lazy_count: usize,
}

impl Run {
    fn of(steps: &[Step], start_region: Rule) -> Self {
        let mut device = FakeDevice::new(true);
        device.has_fixed_addresses = true;
        let mut run = Self { table: Table::new(0), device, start_region, seen: Vec::new(), lazy_count: 0 };
        let plan = &mut Plan::default();
        for step in steps {
            match step {
                Step::Enter(directive) => drop(run.apply(Table::enter, directive, plan)),
                Step::Exit(directive) => drop(run.apply(Table::exit, directive, plan)),
                Step::Region(directive, meanwhile) => run.region(directive, meanwhile, plan),
            }
            run.seen.push(format!("{:?}", run.table.mappings()));
        }
        run
    }

    fn apply(&mut self, rule: Rule, directive: &Directive, plan: &mut Plan) -> bool {
        let outcome = rule(&self.table, &directive.maps(), plan, &mut self.device);
        let state = self.device.state();
        self.seen.push(format!("{outcome:?} {:?} {:?}", state.host, state.blocks));
        outcome.is_ok()
    }

    fn region(&mut self, directive: &Directive, meanwhile: &Meanwhile, plan: &mut Plan) {
        if !self.apply(self.start_region, directive, plan) {
            return;
        }
        self.lazy_count += usize::from(plan.entered.is_lazy);
        self.seen.push(format!("{:?}", plan.shifts().take(directive.items.len()).collect::<Vec<_>>()));
        for byte in self.device.state().blocks.values_mut().flatten() {
            *byte = byte.wrapping_mul(3).wrapping_add(1);
        }
        match meanwhile {
            Meanwhile::Nothing => {}
            Meanwhile::Enter(other) => drop(self.apply(Table::enter, other, &mut Plan::default())),
            Meanwhile::Exit(other) => drop(self.apply(Table::exit, other, &mut Plan::default())),
            Meanwhile::Region(other) => self.region(other, &Meanwhile::Nothing, &mut Plan::default()),
        }
        assert!(self.apply(Table::end_region, directive, plan));
    }
}

#[test]
fn being_lazy_changes_nothing_that_can_be_seen() {
    const CASES: u32 = 2000;
    let lazy_count = Cell::new(0);
    let config = ProptestConfig { cases: CASES, rng_seed: RngSeed::Fixed(1), ..Default::default() };
    let outcome = TestRunner::new(config).run(&program(), |steps| {
        let (lazy, whole) = (Run::of(&steps, Table::enter_region), Run::of(&steps, Table::enter));
        lazy_count.set(lazy_count.get() + lazy.lazy_count);
        for (lazy, whole) in lazy.seen.iter().zip(&whole.seen) {
            prop_assert_eq!(lazy, whole);
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(lazy_count.get() > CASES as usize, "only {} regions were lazy", lazy_count.get());
}
