// As much of CUDA as hosts.cu and warpwatch's glue need, so that a C++ compiler can stand in for nvcc.

typedef struct CUstream_st* cudaStream_t;
typedef unsigned long long cudaTextureObject_t;
enum cudaError_t { cudaSuccess };

#define cudaStreamPerThread ((cudaStream_t)2)

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t) { return "no error"; }

extern "C" {
int cuModuleLoadDataEx(void** module, const char* ptx);
int cuModuleGetFunction(void** function, void* module, const char* name);
int cuLaunchKernel(void* function, int gx, int gy, int gz, int bx, int by, int bz, int shared, cudaStream_t, void** args);
int cuStreamCreateWithPriority(cudaStream_t* stream);
int cuStreamSynchronize(cudaStream_t stream);
int spend_host_ns(unsigned long ns);
}
