// The SGEMM ladder: c = a × b, for square matrices stored by rows, with a side that 128 divides.

extern "C" __global__ void naive(const float* a, const float* b, float* c, int n) {
    int row = blockIdx.x * 32 + threadIdx.x;
    int column = blockIdx.y * 32 + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

extern "C" __global__ void coalesced(const float* a, const float* b, float* c, int n) {
    int row = blockIdx.y * 32 + threadIdx.y;
    int column = blockIdx.x * 32 + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

extern "C" __global__ void shared_tiles(const float* a, const float* b, float* c, int n) {
    __shared__ float a_tile[32][32];
    __shared__ float b_tile[32][32];
    int row = blockIdx.y * 32 + threadIdx.y;
    int column = blockIdx.x * 32 + threadIdx.x;
    float sum = 0;
    for (int start = 0; start < n; start += 32) {
        a_tile[threadIdx.y][threadIdx.x] = a[row * n + start + threadIdx.x];
        b_tile[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * n + column];
        __syncthreads();
        for (int k = 0; k < 32; k++) sum += a_tile[threadIdx.y][k] * b_tile[k][threadIdx.x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

// 512 threads make 64 × 64 results, a column of 8 each.
extern "C" __global__ void register_columns(const float* a, const float* b, float* c, int n) {
    __shared__ float a_tile[64][8];
    __shared__ float b_tile[8][64];
    unsigned t = threadIdx.x;
    unsigned top = t / 64 * 8;
    unsigned column = t % 64;
    a += blockIdx.y * 64 * n;
    b += blockIdx.x * 64;
    c += blockIdx.y * 64 * n + blockIdx.x * 64;
    float sums[8] = {};
    for (int start = 0; start < n; start += 8) {
        a_tile[t / 8][t % 8] = a[t / 8 * n + start + t % 8];
        b_tile[t / 64][column] = b[(start + t / 64) * n + column];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 8; k++) {
            float from_b = b_tile[k][column];
            for (int i = 0; i < 8; i++) sums[i] += a_tile[top + i][k] * from_b;
        }
        __syncthreads();
    }
    for (int i = 0; i < 8; i++) c[(top + i) * n + column] = sums[i];
}

// 256 threads make 128 × 128 results, 8 × 8 each.
extern "C" __global__ void __launch_bounds__(256, 2) register_tiles(const float* a, const float* b, float* c, int n) {
    __shared__ float a_tile[128][8];
    __shared__ float b_tile[8][128];
    unsigned t = threadIdx.x;
    unsigned top = t / 16 * 8;
    unsigned left = t % 16 * 8;
    a += blockIdx.y * 128 * n;
    b += blockIdx.x * 128;
    c += blockIdx.y * 128 * n + blockIdx.x * 128;
    float sums[8][8] = {};
    for (int start = 0; start < n; start += 8) {
        for (int r = 0; r < 128; r += 32) a_tile[r + t / 8][t % 8] = a[(r + t / 8) * n + start + t % 8];
        for (int r = 0; r < 8; r += 2) b_tile[r + t / 128][t % 128] = b[(start + r + t / 128) * n + t % 128];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 8; k++) {
            float from_a[8];
            float from_b[8];
            for (int i = 0; i < 8; i++) from_a[i] = a_tile[top + i][k];
            for (int j = 0; j < 8; j++) from_b[j] = b_tile[k][left + j];
            for (int i = 0; i < 8; i++)
                for (int j = 0; j < 8; j++) sums[i][j] += from_a[i] * from_b[j];
        }
        __syncthreads();
    }
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j++) c[(top + i) * n + left + j] = sums[i][j];
}

// The same, four floats to an access. The tile of `a` is transposed so that its reads can be wide too.
extern "C" __global__ void __launch_bounds__(256, 2) vector_loads(const float* a, const float* b, float* c, int n) {
    __shared__ __align__(16) float a_tile[8][128];
    __shared__ __align__(16) float b_tile[8][128];
    unsigned t = threadIdx.x;
    unsigned top = t / 16 * 8;
    unsigned left = t % 16 * 8;
    a += blockIdx.y * 128 * n;
    b += blockIdx.x * 128;
    c += blockIdx.y * 128 * n + blockIdx.x * 128;
    float sums[8][8] = {};
    for (int start = 0; start < n; start += 8) {
        float4 four = *(const float4*)&a[t / 2 * n + start + t % 2 * 4];
        a_tile[t % 2 * 4][t / 2] = four.x;
        a_tile[t % 2 * 4 + 1][t / 2] = four.y;
        a_tile[t % 2 * 4 + 2][t / 2] = four.z;
        a_tile[t % 2 * 4 + 3][t / 2] = four.w;
        *(float4*)&b_tile[t / 32][t % 32 * 4] = *(const float4*)&b[(start + t / 32) * n + t % 32 * 4];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 8; k++) {
            float from_a[8];
            float from_b[8];
            for (int i = 0; i < 8; i++) from_a[i] = a_tile[k][top + i];
            for (int j = 0; j < 8; j++) from_b[j] = b_tile[k][left + j];
            for (int i = 0; i < 8; i++)
                for (int j = 0; j < 8; j++) sums[i][j] += from_a[i] * from_b[j];
        }
        __syncthreads();
    }
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j += 4)
            *(float4*)&c[(top + i) * n + left + j] = {sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]};
}
