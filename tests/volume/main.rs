//! One suite for the volume operations, run on the CPU, on the emulator and on a GPU.

mod adaptive;
mod alignment;
mod arithmetic;
mod arrays;
mod custom_kernel;
mod distribution;
mod faces;
mod fourier;
mod geometry;
mod golden;
mod measure;
mod neighbourhoods;
mod placement;
mod portable;
mod reference;
mod resolution;
mod splines;
mod storage;
mod support;

use beadvox::{Device, DeviceChoice};
use portable::{kinds, refusals};

macro_rules! tests_on {
    ($device:expr, $attributes:tt, $($module:ident::$test:ident,)+) => {$(
        tests_on!(@one $device, $attributes, $module::$test);
    )+};
    (@one $device:expr, [$($attribute:meta)?], $module:ident::$test:ident) => {
        #[test]
        $(#[$attribute])?
        fn $test() {
            crate::$module::$test(&$device)
        }
    };
}

macro_rules! suite {
    (everywhere { $($everywhere:tt)+ } on_gpus { $($on_gpus:tt)+ } too_slow_to_emulate { $($slow:tt)+ } on_hardware { $($hardware:tt)+ }) => {
        mod cpu {
            tests_on!(crate::Device::cpu(), [], $($everywhere)+ $($slow)+);
        }
        mod emulated {
            tests_on!(crate::Device::emulated(), [], $($everywhere)+ $($on_gpus)+);
        }
        mod cuda {
            tests_on!(crate::gpu(), [ignore = "needs a GPU"], $($everywhere)+ $($on_gpus)+ $($slow)+ $($hardware)+);
        }
    };
}

fn gpu() -> Device {
    Device::open(DeviceChoice::Cuda(0)).unwrap()
}

suite! {
    everywhere {
        storage::every_voxel_size_is_copied_and_filled_within_its_box,
        storage::small_cubes_are_filled_completely,
        storage::views_know_their_place,
        storage::stacks_copy_whole_or_by_image,
        storage::foreign_memory_is_borrowed_with_its_pitch,
        storage::work_is_ordered_across_streams,
        storage::channels_split_and_merge,
        storage::bad_shapes_are_refused,
        arithmetic::real_operations_match_the_reference,
        arithmetic::complex_operations_match_the_reference,
        arithmetic::conversions_round_and_saturate,
        arithmetic::eigenvalues_stay_accurate_where_they_meet,
        measure::statistics_match_the_reference,
        measure::packed_statistics_find_the_first_maximum,
        measure::one_nan_rule_holds,
        measure::edge_means_and_peaks_match_the_reference,
        measure::stacks_are_measured_and_normalized_by_layer,
        measure::a_large_offset_costs_no_accuracy,
        distribution::percentiles_are_those_of_the_sorted_voxels,
        distribution::a_value_on_an_edge_falls_in_the_bin_above,
        distribution::masks_and_masses_match_plain_sums,
        kinds::maps_take_and_give_any_voxels,
        kinds::tables_are_looked_up,
        kinds::stencils_see_every_border,
        kinds::stencils_stay_within_each_layer,
        kinds::gathers_sample_as_a_texture_does,
        kinds::reductions_return_any_struct,
        kinds::histograms_add_without_rounding,
        portable::every_device_gives_the_same_bits,
        refusals::a_panic_is_an_error,
        refusals::misuse_is_refused,
        geometry::padding_matches_the_reference,
        geometry::blurs_match_the_reference,
        geometry::short_blurs_match_the_reference,
        geometry::a_resampler_matches_a_texture,
        geometry::a_blur_spreads_nan_only_as_far_as_it_reaches,
        geometry::resampling_matches_the_reference,
        geometry::quarter_turns_are_exact,
        geometry::a_quarter_turn_moves_nan_and_infinity_without_spreading_them,
        geometry::a_tilted_slab_keeps_its_mass_in_projection,
        geometry::interpolation_is_exact_unless_hardware_is_asked_for,
        geometry::scaling_leaves_no_junk_at_the_edge,
        geometry::bad_geometry_is_refused,
        fourier::transforms_match_the_reference,
        fourier::shifts_are_right_for_odd_sizes,
        fourier::filtering_is_the_real_part_of_the_product,
        fourier::correlation_finds_sub_voxel_shifts,
        fourier::bad_filters_are_refused,
        neighbourhoods::medians_match_the_reference,
        neighbourhoods::masks_match_the_reference,
        neighbourhoods::block_averages_match_the_reference,
        neighbourhoods::neighbourhoods_end_at_the_faces_of_a_layer,
        neighbourhoods::bad_neighbourhoods_are_refused,
        resolution::shell_correlations_match_the_reference,
        resolution::the_resolution_lies_between_two_shells,
        resolution::resizing_matches_the_reference,
        resolution::flat_filters_and_b_factors_match_the_reference,
        resolution::volumes_on_different_grids_are_not_correlated,
        placement::other_grids_are_paired_only_when_told,
        placement::a_volume_goes_onto_any_grid,
        placement::mirrors_and_quarter_turns_lose_no_voxel,
        placement::air_comes_in_from_outside,
        placement::spheres_stay_round_in_long_voxels,
        placement::the_images_of_a_stack_are_not_mixed,
        placement::labels_are_told_from_measurements,
        faces::faces_that_differ_are_kept_apart,
        faces::each_image_has_its_own_faces,
        faces::sharpening_ends_at_the_nyquist_frequency,
        faces::a_ramp_of_light_moves_no_shift,
        splines::splines_match_the_reference,
        splines::cubic_rotations_match_the_reference,
        splines::rotations_keep_shapes_in_physical_space,
        alignment::bad_alignments_are_refused,
        golden::measurements,
        golden::transforms,
        golden::padding,
        golden::sigmoid,
        golden::fourier_transforms,
        golden::filters,
        golden::adaptive_filter,
        golden::adaptive_stages,
        adaptive::a_constant_comes_back_unchanged,
        adaptive::the_norm_does_not_depend_on_orientation,
        adaptive::tiles_join_in_a_thin_volume,
        adaptive::bad_input_is_refused,
    }
    on_gpus {
        storage::devices_do_not_mix,
        splines::large_splines_match_the_cpu,
        adaptive::every_radix_matches_the_cpu,
        adaptive::a_volume_on_the_host_goes_through_the_gpu,
    }
    too_slow_to_emulate {
        alignment::an_image_is_aligned_in_its_plane,
        alignment::huge_searches_align_noisy_volumes,
        alignment::huge_searches_try_both_hands_on_any_grid,
        faces::a_tight_mask_does_not_raise_the_resolution,
        faces::the_b_factor_of_blurred_atoms_is_found,
        measure::sums_are_accurate_and_repeat,
        fourier::round_trips_keep_their_sign,
        adaptive::huge_trials_show_the_default_beating_every_gaussian,
        adaptive::huge_tilings_agree_with_the_whole,
        adaptive::a_masked_background_is_not_taken_for_the_noise,
    }
    on_hardware {
        refusals::a_kernel_without_ptx_says_what_the_gpu_needs,
        storage::a_locked_gpu_is_not_given_out_twice,
        storage::huge_volumes_are_reached_to_the_last_voxel,
        alignment::huge_searches_succeed_for_many_poses,
        adaptive::huge_plans_allocate_what_they_report,
    }
}
