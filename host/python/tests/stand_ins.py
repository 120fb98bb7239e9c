"""Arrays that say that they are on a GPU."""


class OnGpu:
    def __init__(self, shape, typestr="<f4", strides=None, address=4096, **more):
        self.shape, self.dtype = shape, typestr
        self.__cuda_array_interface__ = {
            "data": (address, False),
            "shape": shape,
            "typestr": typestr,
            "strides": strides,
            **more,
        }
