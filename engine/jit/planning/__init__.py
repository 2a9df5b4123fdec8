"""Planning: the passes that fit loops to the processor's lanes, registers, caches and cores."""
