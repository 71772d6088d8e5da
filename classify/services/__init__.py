"""Operations that write: core settings, measurements, and the steps that prepare the methods of a run."""
