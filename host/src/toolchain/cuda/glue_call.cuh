// One of the calls in glue.cuh.
#line 1 "$SITE"
namespace $NAMESPACE {
// The arguments are first tried with their own types, so that templates are deduced and overloads chosen as in any
// call. If that fails, a pointer may also stand for one to vectors, or to another type of the same size and kind.
template <class... Args> auto warpwatch_try(int, Args... args) -> decltype($FUNCTION(args...), void()) { $FUNCTION(args...); }
template <class... Args> void warpwatch_try(long, Args... args) { $FUNCTION(warpwatch_glue::loose(args)...); }

struct warpwatch_probe {
    // Nothing is deduced from braces, so no template of the user's is instantiated with the stand-in.
    template <class... B, class Tried, class... A,
              class = decltype($FUNCTION(warpwatch_glue::variable<B>()..., {}, warpwatch_glue::variable<A>()...))>
    static auto warpwatch_plain(warpwatch_glue::list<B...>, Tried tried, warpwatch_glue::list<A...>)
        -> decltype(void($FUNCTION(warpwatch_glue::variable<B>()..., tried, warpwatch_glue::variable<A>()...)), std::true_type());
    static std::false_type warpwatch_plain(...);
    // This also reaches a constructor's parameter, as of a dim3.
    template <class... B, class Tried, class... A>
    static auto warpwatch_braced(warpwatch_glue::list<B...>, Tried tried, warpwatch_glue::list<A...>)
        -> decltype(void($FUNCTION(warpwatch_glue::variable<B>()..., {tried}, warpwatch_glue::variable<A>()...)), std::true_type());
    static std::false_type warpwatch_braced(...);
};
$CHECKS
}
