// For clang, with no CUDA headers. Make clang_transpose.ptx from it with clang 16:
//   clang -x cuda --cuda-device-only --cuda-gpu-arch=sm_75 -nocudainc -nocudalib -Xclang -target-feature -Xclang +ptx78 \
//     -O2 -gline-directives-only -fdebug-compilation-dir=. -S clang_transpose.cu -o clang_transpose.ptx

// For blocks of 32 by 32. The tile has no padding, so a warp's load queues 32 deep for one bank.
extern "C" __attribute__((global)) void transpose(const float* x, float* y, unsigned side) {
    __attribute__((shared)) float tile[32][32];
    unsigned column = __nvvm_read_ptx_sreg_tid_x();
    unsigned row = __nvvm_read_ptx_sreg_tid_y();
    unsigned left = 32 * __nvvm_read_ptx_sreg_ctaid_x();
    unsigned top = 32 * __nvvm_read_ptx_sreg_ctaid_y();
    tile[row][column] = x[(top + row) * side + left + column];
    __syncthreads();
    y[(left + row) * side + top + column] = tile[column][row];
}
