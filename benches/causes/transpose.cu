// The transpose ladder. A block of 32 × 8 threads moves a tile of 32 × 32.
constexpr int TILE = 32;
constexpr int ROWS = 8;

extern "C" __global__ void naive(const float* in, float* out, int side) {
    int x = blockIdx.x * TILE + threadIdx.x;
    int y = blockIdx.y * TILE + threadIdx.y;
    for (int j = 0; j < TILE; j += ROWS) out[x * side + y + j] = in[(y + j) * side + x];
}

template <int PITCH> __device__ void through_tile(const float* in, float* out, int side) {
    __shared__ float tile[TILE][PITCH];
    int x = blockIdx.x * TILE + threadIdx.x;
    int y = blockIdx.y * TILE + threadIdx.y;
    for (int j = 0; j < TILE; j += ROWS) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * side + x];
    __syncthreads();
    x = blockIdx.y * TILE + threadIdx.x;
    y = blockIdx.x * TILE + threadIdx.y;
    for (int j = 0; j < TILE; j += ROWS) out[(y + j) * side + x] = tile[threadIdx.x][threadIdx.y + j];
}

extern "C" __global__ void tiled(const float* in, float* out, int side) { through_tile<TILE>(in, out, side); }

extern "C" __global__ void padded(const float* in, float* out, int side) { through_tile<TILE + 1>(in, out, side); }
