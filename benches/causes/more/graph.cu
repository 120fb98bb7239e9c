__device__ __forceinline__ float4 scaled(float4 v, float k) { return make_float4(v.x * k, v.y * k, v.z * k, v.w * k); }

// Scales each edge's weights by its source's rank. Degrees are multiples of 256, and one vertex is a hub.
__global__ void push_by_vertex(const int* __restrict__ offsets, const float* __restrict__ rank, const float4* __restrict__ w, float4* __restrict__ out) {
    const int v = blockIdx.x, begin = offsets[v], end = offsets[v + 1];
    const float share = (double)rank[v] / (end - begin);
    for (int e = begin + threadIdx.x; e < end; e += blockDim.x) out[e] = scaled(w[e], share);
}
__global__ void push_by_edge(const int* __restrict__ offsets, const int* __restrict__ owner, const float* __restrict__ rank, const float4* __restrict__ w, float4* __restrict__ out) {
    const int v = owner[blockIdx.x], e = blockIdx.x * 256 + threadIdx.x;
    out[e] = scaled(w[e], rank[v] / (offsets[v + 1] - offsets[v]));
}

// One step of a search. The frontier's size is known only on the device.
__global__ void relax_worst_case(const int* __restrict__ size, const int* __restrict__ dist, const int* __restrict__ weight, int* next) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < *size) next[i] = dist[i] + weight[i];
}
__global__ void relax_grid_stride(const int* __restrict__ size, const int* __restrict__ dist, const int* __restrict__ weight, int* next) {
    const int n = *size;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) next[i] = dist[i] + weight[i];
}
