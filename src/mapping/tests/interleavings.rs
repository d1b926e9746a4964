//! The table's locking under shuttle, which chooses the order in which threads take their steps.

use std::sync::Arc;

use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, Runner, thread};

use super::device::{FakeDevice, LateCopies, download};
use super::{item, maps_of};
use crate::abi::{MapItem, Modifiers, Phase};
use crate::mapping::{Backend, Copies, Plan, Table};

const SCHEDULES: usize = 500;
const TO_FROM: Modifiers = Modifiers::TO.union(Modifiers::FROM);

#[derive(Clone)]
struct World {
    table: Arc<Table>,
    device: FakeDevice,
    /// The shard that a fused region tries first.
    latest_shard: u8,
}

impl World {
    /// Runs `kernel` on the device's copy of each item.
    fn region(&mut self, items: &[MapItem], kernel: impl Fn(&MapItem, &mut [u8])) {
        let (maps, mut plan) = (maps_of(items), Plan::default());
        self.table.enter_region(&maps, &mut plan, &mut self.device).unwrap();
        for (index, item) in items.iter().enumerate() {
            thread::yield_now();
            let address = plan.translate(index, item.span.start).unwrap();
            kernel(item, self.device.state().device(address, item.span.size()));
        }
        self.table.end_region(&maps, &mut plan, &mut self.device).unwrap();
    }

    /// As `increment` of one item, in a fused region if the table allows it. `meanwhile` is part of the kernel.
    fn increment_fused(&mut self, item: MapItem, meanwhile: impl FnOnce(&Self)) {
        let (maps, mut plan) = (maps_of(&[item]), Plan::default());
        plan.output.shard = self.latest_shard;
        let copies = self.table.plan_copies(Phase::Region, &maps, &mut plan, &mut self.device).unwrap();
        let uploads =
            (copies == Copies::ToQueue).then(|| LateCopies::new(&self.table, &self.device, plan.copies()));
        if let Some(uploads) = &uploads {
            thread::yield_now();
            self.table.offer(uploads.clone(), &mut plan);
            uploads.wait();
        }
        meanwhile(self);
        thread::yield_now();
        self.device.state().device(plan.translate(0, item.span.start).unwrap(), 1)[0] += 1;
        let Some(uploads) = uploads else {
            return self.table.end_region(&maps, &mut plan, &mut self.device).unwrap();
        };
        self.table.end_fused(&maps, &mut plan, &mut self.device, &*uploads, download).unwrap();
    }

    fn increment(&mut self, items: &[MapItem]) {
        self.region(items, |_, bytes| bytes[0] += 1);
    }
}

/// Runs the threads under many schedules, with copies made under the lock and outside it. Each
/// time, `outcome` checks the host's memory, and nothing may be left mapped.
fn explore(threads: &'static [fn(&mut World)], outcome: fn(&[u8])) {
    for copies_are_memcpy in [true, false] {
        let scenario = move || {
            let mut device = FakeDevice::new(copies_are_memcpy);
            device.pause = thread::yield_now;
            let world = World { table: Arc::new(Table::new(0)), device, latest_shard: 0 };
            let spawn = |&body: &fn(&mut World)| {
                let mut world = world.clone();
                thread::spawn(move || body(&mut world))
            };
            threads
                .iter()
                .map(spawn)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|thread| thread.join().unwrap());
            assert!(world.table.mappings().is_empty());
            assert!(world.device.state().blocks.is_empty());
            outcome(&world.device.state().host);
        };
        Runner::new(RandomScheduler::new_from_seed(1, SCHEDULES), Config::new()).run(scenario);
        Runner::new(PctScheduler::new_from_seed(1, 3, SCHEDULES), Config::new()).run(scenario);
    }
}

#[test]
fn no_increment_of_shared_data_is_lost() {
    // One that came between a count and its copy would be.
    fn increment(world: &mut World) {
        world.increment(&[item(16, 8, TO_FROM)]);
        world.increment(&[item(16, 8, TO_FROM)]);
    }
    explore(&[increment, increment, increment], |host| assert_eq!(host[16..18], [16 + 6, 17]));
}

#[test]
fn no_increment_is_lost_in_fused_regions() {
    fn fused(world: &mut World) {
        (0..2).for_each(|_| world.increment_fused(item(16, 8, TO_FROM), |_| ()));
    }
    explore(&[fused, fused, |world| world.increment(&[item(16, 8, TO_FROM)])], |host| {
        assert_eq!(host[16], 21)
    });
}

#[test]
fn a_fused_kernel_can_wait_for_a_thread_that_uses_its_data() {
    fn region(world: &mut World) {
        world.increment_fused(item(16, 8, TO_FROM), |world| {
            let mut other = world.clone();
            thread::spawn(move || other.increment(&[item(16, 8, TO_FROM)])).join().unwrap();
        });
    }
    explore(&[region, |world| world.increment(&[item(16, 8, TO_FROM)])], |host| assert_eq!(host[16], 19));
}

#[test]
fn a_lazy_fused_region_ends_right_if_a_thread_with_other_data_takes_its_offer() {
    fn region(world: &mut World) {
        // `ompx_hold` needs the full rule. A second lazy region would make the asker lock every shard.
        let (own, other) = (item(16, 8, TO_FROM), item(128, 8, TO_FROM | Modifiers::HOLD));
        [own, other].iter().for_each(|item| world.table.force_split(item.span));
        let mut asker = None;
        world.increment_fused(own, |world| {
            // The second offer blocks the asker, which then takes the oldest.
            World { latest_shard: 1, ..world.clone() }.increment_fused(other, |world| {
                let table = world.table.clone();
                asker = Some(thread::spawn(move || table.is_present(other.span.start)));
            });
        });
        asker.unwrap().join().unwrap();
    }
    explore(&[region], |host| assert_eq!((host[16], host[128]), (17, 129)));
}

#[test]
fn opposite_orders_of_clauses_do_not_deadlock() {
    explore(
        &[
            |world| world.increment(&[item(16, 8, TO_FROM), item(128, 8, TO_FROM)]),
            |world| world.increment(&[item(128, 8, TO_FROM), item(16, 8, TO_FROM)]),
            |world| world.table.force_split(item(64, 8, TO_FROM).span),
        ],
        |host| assert_eq!((host[16], host[128]), (18, 130)),
    );
}

#[test]
fn an_update_never_meets_freed_memory() {
    explore(
        &[
            |world| world.region(&[item(16, 8, Modifiers::TO)], |_, bytes| assert_eq!(bytes[7], 23)),
            |world| {
                let maps = maps_of(&[item(16, 4, Modifiers::FROM), item(20, 4, Modifiers::TO)]);
                world.table.update(&maps, &mut Plan::default(), &mut world.device).unwrap();
            },
            |World { table, device, .. }| {
                let (span, is_memcpy) = (item(16, 4, Modifiers::FROM).span, device.copies_are_memcpy);
                let done =
                    table.update_at_once(span, Modifiers::FROM, is_memcpy, |copy| device.transfer(&[copy]));
                done.transpose().unwrap();
            },
        ],
        |host| assert_eq!(host[16..20], [16, 17, 18, 19]),
    );
}

#[test]
fn cuts_come_and_go_under_running_copies() {
    explore(
        &[
            |world| (0..2).for_each(|_| world.increment(&[item(16, 64, TO_FROM)])),
            |world| (0..2).for_each(|_| world.increment(&[item(128, 8, TO_FROM), item(200, 8, TO_FROM)])),
            |world| {
                [40, 132, 100, 20]
                    .into_iter()
                    .for_each(|at| world.table.force_split(item(at, 2, TO_FROM).span))
            },
        ],
        |host| assert_eq!((host[16], host[128], host[200]), (18, 130, 202)),
    );
}

#[test]
fn a_frozen_table_has_no_copy_under_way() {
    explore(
        &[
            |world| world.region(&[item(16, 8, Modifiers::TO), item(32, 8, Modifiers::TO)], |_, _| ()),
            |world| {
                let _frozen = world.table.freeze();
                assert!(world.device.state().blocks.values().all(|block| block[0] == 16 || block[0] == 32));
            },
        ],
        |host| assert_eq!(host[16], 16),
    );
}
