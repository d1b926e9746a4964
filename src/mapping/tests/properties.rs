//! Random programs leave the table, the host and the device just as they leave the model.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestCaseResult};

use super::device::{FakeDevice, HOST_SIZE, LateCopies, download};
use super::maps_of;
use super::model::{Byte, Model};
use super::random::items;
use crate::abi::{Attach, Attaching, MapItem, Modifiers, Phase, Pointee};
use crate::mapping::storage::entry::POINTER;
use crate::mapping::{Backend, Copies, MapError, Plan, Table};
use crate::support::Span;

#[derive(Clone, Debug)]
enum Step {
    /// With an attachment of the pointer at the first address to the second.
    Enter(Vec<MapItem>, Option<(usize, usize)>),
    Exit(Vec<MapItem>),
    /// The same with `nowait`. Somebody asks about the address while its copies are queued.
    QueuedExit(Vec<MapItem>, usize),
    Update(Vec<MapItem>),
    /// A region whose kernel writes to all that it is given.
    Region(Vec<MapItem>),
    /// The same as one batch. With an address, somebody asks about that while the kernel runs.
    FusedRegion(Vec<MapItem>, Option<usize>),
    /// An `enter` on a device with room for this many more blocks.
    EnterWhenFull(Vec<MapItem>, usize),
    HostWrites(u8),
    Divide(Span),
}

fn step() -> impl Strategy<Value = Step> {
    use Modifiers as M;
    let mapping = [(M::TO, 0.6), (M::FROM, 0.6), (M::ALWAYS, 0.2), (M::HOLD, 0.1), (M::PRESENT, 0.04)];
    let leaving = [(M::FROM, 0.6), (M::ALWAYS, 0.2), (M::HOLD, 0.25), (M::DELETE, 0.3), (M::PRESENT, 0.04)];
    let one_way = |items: Vec<MapItem>| {
        let way = |item: &MapItem| if item.modifiers.contains(M::TO) { M::TO } else { M::FROM };
        items.iter().map(|item| MapItem { modifiers: item.modifiers | way(item), ..*item }).collect()
    };
    let attach = prop::option::of(((0..HOST_SIZE / POINTER).prop_map(|slot| slot * POINTER), 0..HOST_SIZE));
    prop_oneof![
        3 => (items(&mapping), attach).prop_map(|(items, attach)| Step::Enter(items, attach)),
        2 => items(&leaving).prop_map(Step::Exit),
        2 => (items(&leaving), 0..HOST_SIZE).prop_map(|(items, asked)| Step::QueuedExit(items, asked)),
        2 => items(&[(M::TO, 0.5), (M::PRESENT, 0.04)]).prop_map(one_way).prop_map(Step::Update),
        3 => items(&mapping).prop_map(Step::Region),
        3 => (items(&mapping), prop::option::of(0..HOST_SIZE)).prop_map(|(items, asked)| Step::FusedRegion(items, asked)),
        1 => (items(&mapping), 0..3usize).prop_map(|(items, room)| Step::EnterWhenFull(items, room)),
        2 => any::<u8>().prop_map(Step::HostWrites),
        2 => (0..HOST_SIZE, 0..20usize).prop_map(|(start, size)| Step::Divide(Span { start, end: start + size })),
    ]
}

struct Pair {
    table: Arc<Table>,
    plan: Plan,
    device: FakeDevice,
    model: Model,
    /// The value that each attached pointer was given, by its address.
    pointers: [usize; HOST_SIZE],
}

impl Pair {
    /// Whether it was allowed.
    fn enter(&mut self, items: &[MapItem], attach: Option<(usize, usize)>) -> Result<bool, TestCaseError> {
        let mut maps = maps_of(items);
        let attach = attach.map(|(start, value)| Attach {
            pointer: Span { start, end: start + POINTER },
            value,
            pointee: Pointee::At(value),
            when: Attaching::IfNew,
        });
        attach.into_iter().for_each(|attach| maps.attach(attach));
        let (real, expected) =
            (self.table.enter(&maps, &mut self.plan, &mut self.device), self.model.enter(items));
        prop_assert_eq!(real.is_ok(), expected.is_ok(), "{:?}", real);
        let Ok(old) = expected else { return Ok(false) };

        let on_device = |at: usize, address: usize| {
            let start = self.model.mappings[at].span.start;
            self.table.device_address(start).map(|device| device.wrapping_add(address).wrapping_sub(start))
        };
        for (index, item) in items.iter().enumerate() {
            let expected = self.model.named(item).first().and_then(|&at| on_device(at, item.base));
            prop_assert_eq!(self.plan.translate(index, item.base), expected);
        }
        if let Some(Attach { pointer, value, .. }) = attach
            && let Some(container) =
                self.model.mappings.iter().position(|mapping| mapping.span.covers(pointer))
            && let Some(pointee) = self.model.pointee(value).filter(|&pointee| pointee.max(container) >= old)
        {
            self.pointers[pointer.start] = on_device(pointee, value).unwrap();
            self.model.device[pointer.start..pointer.end].fill(Byte::Attached);
        }
        Ok(true)
    }

    fn region(&mut self, items: &[MapItem]) -> TestCaseResult {
        if !self.enter(items, None)? {
            return Ok(());
        }
        self.compare()?;
        self.run_kernel(items);
        self.table.force_split(items[0].span);
        self.table.end_region(&maps_of(items), &mut self.plan, &mut self.device).unwrap();
        self.model.exit(items).unwrap();
        Ok(())
    }

    fn fused_region(&mut self, items: &[MapItem], asked: Option<usize>) -> TestCaseResult {
        let maps = maps_of(items);
        let real = self.table.plan_copies(Phase::Region, &maps, &mut self.plan, &mut self.device);
        prop_assert_eq!(real.is_ok(), self.model.enter(items).is_ok(), "{:?}", real);
        let Ok(copies) = real else { return Ok(()) };
        if copies == Copies::Done {
            self.run_kernel(items);
            self.table.force_split(items[0].span);
            self.table.end_region(&maps, &mut self.plan, &mut self.device).unwrap();
        } else {
            let uploads = LateCopies::new(&self.table, &self.device, self.plan.copies());
            self.table.offer(uploads.clone(), &mut self.plan);
            asked.inspect(|&address| _ = self.table.is_present(address));
            uploads.wait();
            self.run_kernel(items);
            // Without this a lazy region stays lazy to its end.
            asked.inspect(|_| self.table.force_split(items[0].span));
            self.table.end_fused(&maps, &mut self.plan, &mut self.device, &*uploads, download).unwrap();
        }
        self.model.exit(items).unwrap();
        Ok(())
    }

    fn run_kernel(&mut self, items: &[MapItem]) {
        for (index, item) in items.iter().enumerate() {
            for byte in item.span.start..item.span.end {
                if let Byte::Data(value) = &mut self.model.device[byte] {
                    *value = value.wrapping_mul(3).wrapping_add(1);
                    self.device.state().device(self.plan.translate(index, byte).unwrap(), 1)[0] = *value;
                }
            }
        }
    }

    fn run(&mut self, step: &Step) -> TestCaseResult {
        let Self { table, plan, device, model, .. } = self;
        match step {
            Step::Enter(items, attach) => drop(self.enter(items, *attach)?),
            Step::Region(items) => self.region(items)?,
            Step::FusedRegion(items, asked) => self.fused_region(items, *asked)?,
            Step::Exit(items) => {
                prop_assert_eq!(table.exit(&maps_of(items), plan, device).is_ok(), model.exit(items).is_ok())
            }
            Step::QueuedExit(items, asked) => {
                let real = table.plan_copies(Phase::Exit, &maps_of(items), plan, device);
                prop_assert_eq!(real.is_ok(), model.exit(items).is_ok());
                if matches!(real, Ok(Copies::ToQueue)) {
                    let copies = LateCopies::new(table, device, plan.copies());
                    table.offer(copies.clone(), plan);
                    table.is_present(*asked);
                    copies.wait();
                    table.end_queued(&*copies, plan, device);
                }
            }
            Step::Update(items) => {
                let at_once = |item: &MapItem| {
                    let is_memcpy = device.copies_are_memcpy;
                    let done = table.update_at_once(item.span, item.modifiers, is_memcpy, |copy| {
                        device.transfer(&[copy])
                    });
                    done.map(|done| done.is_ok())
                };
                let lone = items.first().filter(|_| items.len() == 1).and_then(at_once);
                prop_assert_eq!(
                    lone.unwrap_or_else(|| table.update(&maps_of(items), plan, device).is_ok()),
                    model.update(items).is_ok()
                );
            }
            Step::EnterWhenFull(items, room) => {
                device.state().cached = 0;
                device.state().uncached = *room;
                let real = table.enter(&maps_of(items), plan, device);
                device.state().uncached = usize::MAX;
                // A construct that runs out of memory leaves nothing behind.
                if !matches!(real.as_ref().map_err(|error| &**error), Err(MapError::Allocation { .. })) {
                    prop_assert_eq!(real.is_ok(), model.enter(items).is_ok());
                }
            }
            Step::HostWrites(seed) => {
                model.host.iter_mut().for_each(|byte| *byte = byte.wrapping_mul(5).wrapping_add(*seed));
                device.state().host.clone_from(&model.host);
            }
            Step::Divide(span) => table.force_split(*span),
        }
        self.compare()
    }

    fn compare(&self) -> TestCaseResult {
        let mappings = self.table.mappings();
        let real: Vec<_> = mappings.iter().map(|entry| (entry.host, entry.dynamic, entry.hold)).collect();
        let mut expected: Vec<_> =
            self.model.mappings.iter().map(|mapping| (mapping.span, mapping.dynamic, mapping.hold)).collect();
        expected.sort_by_key(|(span, ..)| span.start);
        prop_assert_eq!(real, expected);

        let mut state = self.device.state();
        prop_assert_eq!(&state.host, &self.model.host);
        prop_assert_eq!(state.blocks.len(), mappings.len());
        for entry in mappings {
            let expected = (entry.host.start..entry.host.end).map(|byte| match self.model.device[byte] {
                Byte::Data(value) => value,
                Byte::Attached => self.pointers[byte - byte % POINTER].to_ne_bytes()[byte % POINTER],
            });
            prop_assert_eq!(
                state.device(entry.address, entry.host.size()).to_vec(),
                expected.collect::<Vec<_>>()
            );
        }
        for byte in (0..HOST_SIZE).step_by(7) {
            prop_assert_eq!(self.table.is_present(byte), self.model.container(byte).is_some());
        }
        Ok(())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn random_programs_agree_with_the_model(steps in prop::collection::vec(step(), 1..40), copies_are_memcpy: bool, packs: bool) {
        let mut device = FakeDevice::new(copies_are_memcpy);
        device.packs = packs;
        let model = Model::new(device.state().host.clone());
        let mut pair = Pair { table: Arc::new(Table::new(0)), plan: Plan::default(), device, model, pointers: [0; HOST_SIZE] };
        steps.iter().try_for_each(|step| pair.run(step))?;
    }
}
