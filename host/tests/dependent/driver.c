// A stand-in for libcuda.so.1, whose answers tell what reached it.

// Fails with whatever code it is given.
unsigned cuInit(unsigned flags) { return flags; }

// Fails with a code that is newer than cust.
unsigned cuDeviceGetCount(int *count) { return 914; }

// Returns its arguments as digits. The last five come on the stack on x86-64.
unsigned cuLaunchKernel(long function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, long stream, long params, long extra) {
    long digits[] = {function, gx, gy, gz, bx, by, bz, shared, stream, params, extra};
    unsigned number = 0;
    for (int i = 0; i < 11; i++) number = number * 4 + digits[i];
    return number;
}

// warpwatch doesn't forward this one.
unsigned cuMemGetInfo_v2(unsigned long *free, unsigned long *total) {
    *free = 1;
    *total = 2;
    return 0;
}
