// Follows a user's source, and calls one of its functions. host_library.rs fills in the words in capitals.
#include <cstdint>
#include <cstring>
#include <exception>
#include <string>
#include <type_traits>

namespace warpwatch_glue {
template <class T> T read(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <int BYTES> struct struct_of_bytes {
    unsigned char bytes[BYTES];
    template <class T, std::enable_if_t<sizeof(T) == BYTES && !std::is_scalar<T>::value, int> = 0> operator T() const {
        alignas(T) unsigned char aligned[BYTES];
        std::memcpy(aligned, bytes, BYTES);
        return *reinterpret_cast<T*>(aligned);
    }
};

// A class, such as float4, may be a vector of the elements. Two 16-bit floats are never each other.
template <class From, class To> constexpr bool stands_for() {
    if constexpr (std::is_void<To>::value || std::is_same<From, To>::value) return true;
    else if constexpr (std::is_class<To>::value) return sizeof(To) > sizeof(From) || std::is_integral<From>::value;
    else return std::is_integral<From>::value && std::is_integral<To>::value && sizeof(From) == sizeof(To);
}

template <class Element> struct buffer_of {
    Element* address;
    template <class To, std::enable_if_t<stands_for<Element, std::remove_cv_t<To>>(), int> = 0> operator To*() const {
        return reinterpret_cast<To*>(address);
    }
};

template <class T> T loose(T value) { return value; }
template <class T> buffer_of<T> loose(T* address) { return {address}; }
inline cudaStream_t loose(cudaStream_t stream) { return stream; }
}

// A float given for an integer would otherwise be cut short with no word.
#pragma GCC diagnostic error "-Wfloat-conversion"
#line 1 "CALL_SITE"
template <class... Args> auto warpwatch_try(int, Args... args) -> decltype(FUNCTION(args...), void()) { FUNCTION(args...); }
#line 1 "CALL_SITE"
template <class... Args> void warpwatch_try(long, Args... args) { FUNCTION(warpwatch_glue::loose(args)...); }
#line 1 "warpwatch's glue"

extern "C" const char* ENTRY(const void* const* args) {
    static std::string problem;
    cudaGetLastError();
    try {
        warpwatch_try(0 ARGUMENTS);
    } catch (const std::exception& exception) {
        return (problem = exception.what()).c_str();
    } catch (...) {
        return "it threw an exception";
    }
    cudaError_t error = cudaGetLastError();
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}
