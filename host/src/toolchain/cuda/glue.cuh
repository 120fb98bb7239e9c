// Follows a user's source, and calls its functions. glue.rs fills in the words in capitals that follow a $.
#include <cstdint>
#include <cstring>
#include <exception>
#include <string>
#include <type_traits>

struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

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

// A handle, such as a stream, points to a class that has no size.
template <class T, class = void> constexpr size_t size_of = 0;
template <class T> constexpr size_t size_of<T, decltype(void(sizeof(T)))> = sizeof(T);

// A class, such as float4, may be a vector of the elements. Two 16-bit floats are never each other.
template <class From, class To> constexpr bool stands_for() {
    if constexpr (std::is_void<To>::value || std::is_same<From, To>::value) return true;
    else if constexpr (size_of<To> == 0) return false;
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

// The rest finds a parameter's type, even among overloads and templates, by trying a stand-in for each type of number.
// They are numbered as in glue.rs.
constexpr int number_types = 15;
constexpr int doublings(int bytes) { return bytes == 1 ? 0 : 1 + doublings(bytes / 2); }
template <class T, bool = std::is_integral<T>::value> constexpr int number_type = -1;
template <class T> constexpr int number_type<T, true> = sizeof(T) > 8 ? -1 : 1 + 2 * doublings(sizeof(T)) + std::is_signed<T>::value;
template <> constexpr int number_type<bool> = 0;
template <> constexpr int number_type<float> = 9;
template <> constexpr int number_type<double> = 10;
template <> constexpr int number_type<__half> = 11;
template <> constexpr int number_type<__nv_bfloat16> = 12;
template <> constexpr int number_type<__nv_fp8_e4m3> = 13;
template <> constexpr int number_type<__nv_fp8_e5m2> = 14;

template <int TYPE> struct only {
    template <class T, std::enable_if_t<number_type<std::remove_cv_t<T>> == TYPE, int> = 0> operator T() const;
};
template <class T> T& variable();
template <class... T> struct list {};
template <class... T> list<decltype(loose(variable<T>()))...> loosely(list<T...>);

// One bit for each type that fits between the other arguments.
template <class Probe, class Before, class After, int TYPE = 0> struct fitting {
    using next = fitting<Probe, Before, After, TYPE + 1>;
    static constexpr unsigned plain = next::plain | decltype(Probe::warpwatch_plain(Before(), only<TYPE>(), After()))::value << TYPE;
    static constexpr unsigned braced = next::braced | decltype(Probe::warpwatch_braced(Before(), only<TYPE>(), After()))::value << TYPE;
};
template <class Probe, class Before, class After> struct fitting<Probe, Before, After, number_types> {
    static constexpr unsigned plain = 0, braced = 0;
};

// No bit is set if the type is deduced from the argument, or is no number.
template <class Probe, class Before, class After> struct parameter {
    using strict = fitting<Probe, Before, After>;
    using lax = fitting<Probe, decltype(loosely(Before())), decltype(loosely(After()))>;
    static constexpr unsigned types = strict::plain ? strict::plain : strict::braced ? strict::braced : lax::plain ? lax::plain : lax::braced;
};
}

// A float given for an integer would otherwise be cut short with no word.
#pragma GCC diagnostic error "-Wfloat-conversion"
$CALLS
#line 1 "warpwatch's glue"

// Which call this copy of the library makes, and then the types of each argument's parameter.
__attribute__((used, section("$TABLE"))) static const volatile unsigned warpwatch_table[] = {0$TYPES};

extern "C" const char* $ENTRY(const void* const* args) {
    static std::string problem;
    cudaGetLastError();
    try {
        switch (warpwatch_table[0]) { $CASES }
    } catch (const std::exception& exception) {
        return (problem = exception.what()).c_str();
    } catch (...) {
        return "it threw an exception";
    }
    cudaError_t error = cudaGetLastError();
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}
