//! The program against qtrk's results and mrcfile's and tifffile's, on other people's files.

use crate::support::{Scratch, shared};

fn copy_of(folder: &str) -> Scratch {
    let scratch = Scratch::new();
    for entry in std::fs::read_dir(shared(folder)).unwrap().map(Result::unwrap) {
        scratch.file(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
    }
    scratch
}

#[test]
#[ignore = "needs ../shared"]
fn the_qtrk_preset_gives_qtrks_numbers() {
    let scratch = copy_of("tracking/data");
    scratch.run("lut build syn64_zstack.npy --preset qtrk -o t.zlut");
    for (case, options, columns) in [
        ("real_field64", "real_field64.npy", "xy"),
        ("real_movie64_a", "real_movie64_a.npy", "xy"),
        ("syn64", "syn64.npy --lut t.zlut", "xyz"),
        ("syn64.zweights", "syn64.npy --lut t.zlut --set z_weights=window", "xyz"),
        ("syn64.iter2", "syn64.npy --iterations 2", "xy"),
        ("syn32_cal.applied", "syn32_cal.npy --offset syn32_cal_offset.npy --gain syn32_cal_gain.npy", "xy"),
        ("spot24", "spot24.npy --method gauss --set gaussian_sigma_px=2", "xy"),
    ] {
        let (rows, expected) =
            (scratch.track(&format!("{options} --preset qtrk")), scratch.rows(&format!("{case}.csv")));
        assert_eq!(rows.len(), expected.len());
        for (row, expected) in rows.iter().zip(&expected) {
            columns
                .matches(char::is_alphabetic)
                .for_each(|name| row.assert_near(name, expected.number(name), 1e-3));
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn stats_gives_the_expected_figures_before_and_after_converting() {
    for scratch in ["volumes/files/public", "volumes/files/written"].map(copy_of) {
        for (expected, format) in
            scratch.rows("expected.csv").iter().zip(["mrc", "tif", "npy"].iter().cycle())
        {
            scratch.run(&format!("volume convert {} copy.{format}", expected.text("file")));
            for name in [expected.text("file"), &format!("copy.{format}")] {
                let stats = scratch.json(&format!("volume stats {name} --volume --json"));
                for key in ["min", "max", "mean", "edge_mean"] {
                    expected.assert_near(
                        key,
                        stats[key].as_f64().unwrap(),
                        1e-6 * expected.number("max").abs(),
                    );
                }
            }
        }
    }
}
