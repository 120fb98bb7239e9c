// Another shared library of the program's, which calls the driver for itself.

unsigned cuInit(unsigned flags);

unsigned neighbour_init(unsigned flags) { return cuInit(flags); }
