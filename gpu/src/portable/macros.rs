//! Declaring portable kernels.

/// Makes kernels of ordinary items. `docs/portable-kernels.md` in beadvox shows each kind.
///
/// | Item | What the macro adds |
/// |---|---|
/// | A struct with named fields or none, and at most one lifetime | `Clone`, `Copy`, and the check that it is plain data |
/// | An enum without fields | Likewise |
/// | `impl Map for Name`, and likewise `Stencil`, `Gather`, `Reduce` and `Histogram` | The entry point for a GPU |
/// | `impl Element for Name {}` | The check that the struct has no padding, and `Pod`, so that volumes can hold it |
/// | A function, also in an `impl` | `#[inline(always)]`, without which the CPU cannot vectorise it |
///
/// The package's `build.rs` must call `beadvox_gpu::build::kernels` with the module that uses the macro.
#[macro_export]
macro_rules! kernels {
    ($($items:tt)*) => {
        $crate::portable_items! { [own] $($items)* }
    };
}

/// [`kernels!`] for beadvox's own, whose entry points are in the shipped PTX and stay out of users'.
macro_rules! builtin_kernels {
    ($($items:tt)*) => {
        $crate::portable_items! { [builtin] $($items)* }
    };
}

/// Lets beadvox's own kernels hold `repr(C)` types that are declared elsewhere. They need no fingerprint, because the
/// shipped PTX is tied to its source.
macro_rules! builtin_parameters {
    ($($type:ty),+) => {$(
        // SAFETY: the type has C's layout, and any address in it is one of the device on which it runs.
        unsafe impl $crate::portable::Parameter for $type {
            const FINGERPRINT: u64 = 0;
            const IS_POD: bool = false;
        }
    )+};
}

pub(crate) use {builtin_kernels, builtin_parameters};

/// Takes one item at a time. The brackets hold whose kernels they are, and those seen so far.
#[doc(hidden)]
#[macro_export]
macro_rules! portable_items {
    ([$($seen:tt)*]) => {
        $crate::portable_entries! { $($seen)* }
    };
    ($seen:tt $(#[$meta:meta])* $visibility:vis struct $name:ident; $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        #[repr(C)]
        $visibility struct $name;
        $crate::portable_struct! { $name {} }
        $crate::portable_items! { $seen $($rest)* }
    };
    (
        $seen:tt $(#[$meta:meta])* $visibility:vis struct $name:ident $(<$lifetime:lifetime>)? {
            $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $type:ty),* $(,)?
        }
        $($rest:tt)*
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        #[repr(C)]
        $visibility struct $name $(<$lifetime>)? { $($(#[$field_meta])* $field_visibility $field: $type),* }
        $crate::portable_struct! { $name $(<$lifetime>)? { $($field: $type),* } }
        $crate::portable_items! { $seen $($rest)* }
    };
    ($seen:tt $(#[$meta:meta])* $visibility:vis struct $name:ident $($rest:tt)*) => {
        compile_error!(concat!("give `", stringify!($name), "` named fields, and no generics but one lifetime"));
    };
    (
        $seen:tt $(#[$meta:meta])* $visibility:vis enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident),+ $(,)? }
        $($rest:tt)*
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        #[repr(u32)]
        $visibility enum $name { $($(#[$variant_meta])* $variant),+ }
        // SAFETY: it is a `u32`, and the fingerprint tells which values it has.
        unsafe impl $crate::portable::Parameter for $name {
            const FINGERPRINT: u64 = $crate::portable::drivers::numbers::fingerprint("enum", &[$(Self::$variant as u64),+]);
            const IS_POD: bool = false;
        }
        $crate::portable_items! { $seen $($rest)* }
    };
    ($seen:tt impl Element for $name:ident {} $($rest:tt)*) => {
        const _: () = {
            assert!(
                <$name as $crate::portable::Parameter>::IS_POD,
                concat!("`", stringify!($name), "` cannot be a voxel, because it has padding, a bool, an enum or a table"),
            );
            // SAFETY: it is all numbers, as has just been checked.
            unsafe impl $crate::portable::drivers::bytemuck::Zeroable for $name {}
            // SAFETY: it is all numbers, and has no padding.
            unsafe impl $crate::portable::drivers::bytemuck::Pod for $name {}
            // SAFETY: it states no type for its numbers.
            unsafe impl $crate::portable::Element for $name {}
        };
        $crate::portable_items! { $seen $($rest)* }
    };
    (
        [$($seen:tt)*] $(#[$meta:meta])* impl $(<$declared:lifetime>)? $kind:ident for $name:ident $(<$lifetime:lifetime>)? {
            $($members:tt)*
        }
        $($rest:tt)*
    ) => {
        $(#[$meta])*
        impl $(<$declared>)? $kind for $name $(<$lifetime>)? { $crate::portable_members! { $($members)* } }
        $crate::portable_items! { [$($seen)* ($kind $name [$($declared)?] $name $(<$lifetime>)?)] $($rest)* }
    };
    (
        $seen:tt $(#[$meta:meta])* impl $(<$declared:lifetime>)? $name:ident $(<$lifetime:lifetime>)? { $($members:tt)* }
        $($rest:tt)*
    ) => {
        $(#[$meta])*
        impl $(<$declared>)? $name $(<$lifetime>)? { $crate::portable_members! { $($members)* } }
        $crate::portable_items! { $seen $($rest)* }
    };
    ($seen:tt $(#[$meta:meta])* $visibility:vis fn $($rest:tt)*) => {
        $crate::portable_items! { $seen $(#[$meta])* #[inline(always)] @ $visibility fn $($rest)* }
    };
    ($seen:tt $(#[$meta:meta])* @ $function:item $($rest:tt)*) => {
        $(#[$meta])* $function
        $crate::portable_items! { $seen $($rest)* }
    };
    ($seen:tt $other:item $($rest:tt)*) => {
        $other
        $crate::portable_items! { $seen $($rest)* }
    };
}

/// The members of an `impl`, with its functions inlined.
#[doc(hidden)]
#[macro_export]
macro_rules! portable_members {
    () => {};
    (@inlined $function:item $($rest:tt)*) => {
        #[inline(always)]
        $function
        $crate::portable_members! { $($rest)* }
    };
    (@function [$(#[$meta:meta])* fn at (&$self:ident, _: $($others:tt)*) $($tail:tt)*] $($all:tt)*) => {
        $crate::portable_members! { @without_index $($all)* }
    };
    (@function [$(#[$meta:meta])* fn term (&$self:ident, _: $($others:tt)*) $($tail:tt)*] $($all:tt)*) => {
        $crate::portable_members! { @without_index $($all)* }
    };
    (@function [$(#[$meta:meta])* fn bin (&$self:ident, _: $($others:tt)*) $($tail:tt)*] $($all:tt)*) => {
        $crate::portable_members! { @without_index $($all)* }
    };
    (@function $looked_at:tt $($all:tt)*) => {
        $crate::portable_members! { @inlined $($all)* }
    };
    (@without_index $($all:tt)*) => {
        const USES_INDEX: bool = false;
        $crate::portable_members! { @inlined $($all)* }
    };
    ($(#[$meta:meta])* type $name:ident = $type:ty; $($rest:tt)*) => {
        $(#[$meta])* type $name = $type;
        $crate::portable_members! { $($rest)* }
    };
    ($(#[$meta:meta])* $visibility:vis const $name:ident: $type:ty = $value:expr; $($rest:tt)*) => {
        $(#[$meta])* $visibility const $name: $type = $value;
        $crate::portable_members! { $($rest)* }
    };
    ($($all:tt)+) => {
        $crate::portable_members! { @function [$($all)+] $($all)+ }
    };
}

/// The traits of a struct.
#[doc(hidden)]
#[macro_export]
macro_rules! portable_struct {
    ($name:ident $(<$lifetime:lifetime>)? { $($field:ident: $type:ty),* }) => {
        // SAFETY: it has C's layout, and each field is a parameter.
        unsafe impl $(<$lifetime>)? $crate::portable::Parameter for $name $(<$lifetime>)? {
            const FINGERPRINT: u64 = $crate::portable::drivers::numbers::fingerprint(
                "struct",
                &[size_of::<Self>() as u64, $(<$type as $crate::portable::Parameter>::FINGERPRINT, ::core::mem::offset_of!(Self, $field) as u64),*],
            );
            const IS_POD: bool =
                size_of::<Self>() == 0 $(+ size_of::<$type>())* $(&& <$type as $crate::portable::Parameter>::IS_POD)*;

            fn for_each_table(&self, _visit: &mut dyn FnMut(u64)) {
                $($crate::portable::Parameter::for_each_table(&self.$field, _visit);)*
            }
        }

        // SAFETY: each field is visited once. The idle lifetimes let the bounds be false without an error.
        unsafe impl $(<$lifetime>)? $crate::portable::Plain for $name $(<$lifetime>)?
        where
            Self: 'static,
            $(for<'idle> $type: $crate::portable::Plain,)*
        {
            const NUMBERS: usize = 0 $(+ <$type as $crate::portable::Plain>::NUMBERS)*;

            #[inline(always)]
            fn visit(&mut self, _visitor: &mut impl $crate::portable::drivers::numbers::Visitor) {
                $($crate::portable::Plain::visit(&mut self.$field, _visitor);)*
            }
        }
    };
}

/// Ties each kernel to its code for a GPU, and when compiling for one, makes its entry point.
#[doc(hidden)]
#[macro_export]
macro_rules! portable_entries {
    ($whose:ident) => {};
    (builtin $($kernel:tt)+) => {$(
        $crate::portable_entries! {
            @one (all(target_arch = "nvptx64", feature = "entry-points")) $kernel => $crate::portable::drivers::GpuCode::BuiltIn
        }
    )+};
    (own $(($kind:ident $name:ident $($type:tt)+))+) => {
        const _: () = {
            #[cfg(target_arch = "nvptx64")]
            static PTX: &str = "";
            #[cfg(not(target_arch = "nvptx64"))]
            static PTX: &str = include_str!(env!(
                "BEADVOX_KERNELS_PTX",
                "portable kernels need a build.rs that calls `beadvox_gpu::build::kernels` with the path of their module"
            ));
            $($crate::portable_entries! {
                @one (target_arch = "nvptx64") ($kind $name $($type)+) => $crate::portable::drivers::GpuCode::Own {
                    ptx: PTX,
                    entry: option_env!(concat!("BEADVOX_KERNEL_", stringify!($kind), "_", stringify!($name))),
                    why_absent: option_env!("BEADVOX_KERNELS_ABSENT"),
                }
            })+
        };
    };
    (@one $condition:tt (Map $($kernel:tt)+) => $code:expr) => {
        $crate::portable_entries! { @entry $condition Map $($kernel)+ => $code }
    };
    (@one $condition:tt (Stencil $($kernel:tt)+) => $code:expr) => {
        $crate::portable_entries! { @entry $condition Stencil $($kernel)+ => $code }
    };
    (@one $condition:tt (Gather $($kernel:tt)+) => $code:expr) => {
        $crate::portable_entries! { @entry $condition Gather $($kernel)+ => $code }
    };
    (@one $condition:tt (Reduce $($kernel:tt)+) => $code:expr) => {
        $crate::portable_entries! { @entry $condition Reduce $($kernel)+ => $code }
    };
    (@one $condition:tt (Histogram $($kernel:tt)+) => $code:expr) => {
        $crate::portable_entries! { @entry $condition Histogram $($kernel)+ => $code }
    };
    (@one $condition:tt $other_trait:tt => $code:expr) => {};
    (@entry $condition:tt $kind:ident $name:ident [$($declared:lifetime)?] $type:ty => $code:expr) => {
        // SAFETY: the entry point of this name is the one below, and the host compares its fingerprint.
        unsafe impl $(<$declared>)? $crate::portable::drivers::Compiled<$crate::portable::drivers::kind::$kind> for $type {
            const ENTRY_NAME: &'static str = concat!(stringify!($kind), "_", stringify!($name));

            fn gpu_code() -> $crate::portable::drivers::GpuCode {
                $code
            }
        }

        const _: () = {
            type Kind = $crate::portable::drivers::kind::$kind;
            // Working it out also checks the kernel's limits.
            const FINGERPRINT: u64 = {
                const fn of $(<$declared>)? () -> u64 {
                    <Kind as $crate::portable::drivers::Driver<$type>>::FINGERPRINT
                }
                of()
            };

            #[cfg $condition]
            #[unsafe(export_name = concat!(stringify!($kind), "_", stringify!($name)))]
            unsafe extern "ptx-kernel" fn entry $(<$declared>)? (
                launch: $crate::portable::drivers::Launch<<Kind as $crate::portable::drivers::Driver<$type>>::Params>,
            ) {
                // SAFETY: only beadvox launches it, with the parameters and the geometry that the driver needs.
                unsafe { $crate::portable::drivers::enter::<Kind, $type, FINGERPRINT>(&launch) }
            }
            let _ = FINGERPRINT;
        };
    };
}
