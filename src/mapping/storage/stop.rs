//! Why a rule stopped, having changed nothing.

pub enum Stop<E> {
    /// It needs an entry whose copy is under way.
    Wait,
    /// One of its ranges is in another shard.
    Elsewhere,
    /// It needs to see beyond its ranges, into another shard.
    Widen,
    Refuse(E),
}
