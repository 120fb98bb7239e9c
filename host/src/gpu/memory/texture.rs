//! Texture objects over buffers.

use std::ptr::{null, null_mut};

use cust::sys::{
    self, CUaddress_mode::*, CUarray_format::*, CUfilter_mode::*, CUmemorytype::*, CUresourcetype::*,
};

use super::region::Region;
use crate::base::element::Element;
use crate::base::error::{Error, Result};
use crate::gpu::driver::Context;
use crate::plan::{Edge, Texture};

pub(crate) struct TextureObject {
    pub handle: u64,
    /// Null for a texture over linear memory.
    array: sys::CUarray,
}

impl TextureObject {
    pub fn new(texture: &Texture, element: Element, source: Region) -> Result<Self> {
        let action = format!(
            "making a {}×{} texture of {}",
            texture.width,
            texture.height.unwrap_or(1),
            texture.buffer
        );
        let format = format_of(element)?;
        let channels = texture.channels;
        let row_bytes = texture.width as usize * channels as usize * element.size();
        let mut object = Self { handle: 0, array: null_mut() };
        // SAFETY: all zeros is a valid value of this plain C struct, whose only enum has a zero variant.
        let mut resource: sys::CUDA_RESOURCE_DESC = unsafe { std::mem::zeroed() };
        if let Some(height) = texture.height {
            let width = texture.width as usize;
            let height = height as usize;
            let shape = sys::CUDA_ARRAY3D_DESCRIPTOR {
                Width: width,
                Height: height,
                Depth: 0,
                Format: format,
                NumChannels: channels,
                Flags: 0,
            };
            // SAFETY: the copy is between device memory and the array made just before.
            unsafe {
                sys::cuArray3DCreate_v2(&mut object.array, &shape).context(&action)?;
                sys::cuMemcpy2DUnaligned_v2(&rows_to_array(source, object.array, row_bytes, height))
                    .context(&action)?;
            }
            (resource.resType, resource.res.array.hArray) = (CU_RESOURCE_TYPE_ARRAY, object.array);
        } else {
            resource.resType = CU_RESOURCE_TYPE_LINEAR;
            resource.res.linear = sys::CUDA_RESOURCE_DESC_st__bindgen_ty_1__bindgen_ty_3 {
                devPtr: source.address,
                format,
                numChannels: channels,
                sizeInBytes: row_bytes,
            };
        }
        // SAFETY: both descriptions are complete.
        unsafe { sys::cuTexObjectCreate(&mut object.handle, &resource, &sampling(texture, element), null()) }
            .context(&action)?;
        Ok(object)
    }
}

impl Drop for TextureObject {
    fn drop(&mut self) {
        // SAFETY: this owns both, and the driver refuses a null handle.
        unsafe {
            sys::cuTexObjectDestroy(self.handle);
            if !self.array.is_null() {
                sys::cuArrayDestroy(self.array);
            }
        }
    }
}

fn format_of(element: Element) -> Result<sys::CUarray_format> {
    Ok(match element {
        Element::U8 => CU_AD_FORMAT_UNSIGNED_INT8,
        Element::I8 => CU_AD_FORMAT_SIGNED_INT8,
        Element::U16 => CU_AD_FORMAT_UNSIGNED_INT16,
        Element::I16 => CU_AD_FORMAT_SIGNED_INT16,
        Element::U32 => CU_AD_FORMAT_UNSIGNED_INT32,
        Element::I32 => CU_AD_FORMAT_SIGNED_INT32,
        Element::F16 => CU_AD_FORMAT_HALF,
        Element::F32 => CU_AD_FORMAT_FLOAT,
        other => return Err(Error::Input(format!("a texture can't hold {}", other.name()))),
    })
}

fn sampling(texture: &Texture, element: Element) -> sys::CUDA_TEXTURE_DESC {
    // SAFETY: all zeros is a valid value of this plain C struct, whose enums all have a zero variant.
    let mut sampling: sys::CUDA_TEXTURE_DESC = unsafe { std::mem::zeroed() };
    let edge = match texture.edge {
        Edge::Clamp => CU_TR_ADDRESS_MODE_CLAMP,
        Edge::Wrap => CU_TR_ADDRESS_MODE_WRAP,
        Edge::Mirror => CU_TR_ADDRESS_MODE_MIRROR,
        Edge::Border => CU_TR_ADDRESS_MODE_BORDER,
    };
    sampling.addressMode = [edge; 3];
    sampling.filterMode = if texture.linear { CU_TR_FILTER_MODE_LINEAR } else { CU_TR_FILTER_MODE_POINT };
    if texture.normalized {
        sampling.flags |= sys::CU_TRSF_NORMALIZED_COORDINATES;
    }
    if !element.is_float() && !texture.linear {
        sampling.flags |= sys::CU_TRSF_READ_AS_INTEGER;
    }
    sampling
}

fn rows_to_array(source: Region, array: sys::CUarray, row_bytes: usize, height: usize) -> sys::CUDA_MEMCPY2D {
    sys::CUDA_MEMCPY2D {
        srcXInBytes: 0,
        srcY: 0,
        srcMemoryType: CU_MEMORYTYPE_DEVICE,
        srcHost: null(),
        srcDevice: source.address,
        srcArray: null_mut(),
        srcPitch: row_bytes,
        dstXInBytes: 0,
        dstY: 0,
        dstMemoryType: CU_MEMORYTYPE_ARRAY,
        dstHost: null_mut(),
        dstDevice: 0,
        dstArray: array,
        dstPitch: 0,
        WidthInBytes: row_bytes,
        Height: height,
    }
}
