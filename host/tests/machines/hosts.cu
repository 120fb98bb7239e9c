// Host functions that double x into y, in `us` microseconds of the GPU's time.

#include <cstdlib>
#include <stdexcept>

static void scale(float* x, float* y, unsigned len, float factor, unsigned us, cudaStream_t stream) {
    static void *module, *function;
    if (!module) {
        cuModuleLoadDataEx(&module, PTX);
        cuModuleGetFunction(&function, module, "scale");
    }
    unsigned step = 1, cycles = us * 1980;
    void* args[] = {&x, &y, &len, &step, &factor, &cycles};
    cuLaunchKernel(function, (len + 255) / 256, 1, 1, 256, 1, 1, 0, stream, args);
}

void doubles(float* x, float* y, unsigned len, unsigned us) { scale(x, y, len, 2, us, cudaStreamPerThread); }

void triples(float* x, float* y, unsigned len, unsigned us) { scale(x, y, len, 3, us, cudaStreamPerThread); }

void dawdles(float* x, float* y, unsigned len, unsigned us) {
    spend_host_ns(50000);
    doubles(x, y, len, us);
}

void waits(float* x, float* y, unsigned len, unsigned us) {
    doubles(x, y, len, us);
    cuStreamSynchronize(cudaStreamPerThread);
}

void waits_or_exits(float* x, float* y, unsigned len, unsigned us) {
    doubles(x, y, len, us);
    if (cuStreamSynchronize(cudaStreamPerThread)) std::_Exit(1);
}

void uses_its_own_stream(float* x, float* y, unsigned len, unsigned us) {
    static cudaStream_t own;
    if (!own) cuStreamCreateWithPriority(&own);
    scale(x, y, len, 2, us, own);
}

void throws(float*, float*, unsigned, unsigned) { throw std::runtime_error("the shapes don't match"); }
