"""Between portable values and a dialect: what is the same for every wire format. No I/O."""
