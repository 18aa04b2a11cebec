//! The commands that need no input, and wrong usage.

use crate::support::Scratch;

#[test]
fn the_demo_goes_from_simulated_frames_to_z_and_pictures() {
    let scratch = Scratch::new();
    let out = scratch.run("demo").out;
    let numbers = |start: &str| -> Vec<f64> {
        out.lines()
            .find(|line| line.starts_with(start))
            .unwrap()
            .split(' ')
            .filter_map(|word| word.parse().ok())
            .collect()
    };
    let (errors, bounds) = (numbers("With the background"), numbers("The limit"));
    assert!(
        ["With the radial table", "With the beads' images"]
            .iter()
            .all(|start| numbers(start)[0] > 2.0 * errors[0]),
        "{out}"
    );
    assert!(
        errors.len() == 3
            && errors.iter().zip(bounds).all(|(error, bound)| (0.7..1.5).contains(&(error / bound))),
        "{out}"
    );
    for name in ["frame", "traces", "allan", "z_table"] {
        assert!(
            scratch.share_of_colour(&format!("beadvox-demo/{name}.png"), crate::track::BLUE) > 1e-4,
            "{name}"
        );
    }
}

#[test]
fn the_demo_replaces_only_its_own_files() {
    let scratch = Scratch::new();
    scratch.file("movie.npy", "real");
    scratch.fails("demo -o .", 1, "would replace");
    assert_eq!((scratch.names().len(), scratch.bytes("movie.npy")), (1, b"real".into()));
    scratch.run("demo");
    scratch.run("demo");
    // A folder with other files in it never becomes the demo's.
    std::fs::rename(scratch.path("movie.npy"), scratch.path("other.npy")).unwrap();
    scratch.run("demo -o .");
    scratch.fails("demo -o .", 1, "would replace");
}

#[test]
fn devices_are_listed_and_never_swapped() {
    let scratch = Scratch::new();
    let out = scratch.run("devices --threads 3").out;
    assert!(out.contains("cuda:0") && out.ends_with("Commands run on cpu (3 threads).\n"), "{out}");
    scratch.fails("demo --device cuda:99", 1, "cuda:99");
    assert!(scratch.names().is_empty());
}

#[test]
fn wrong_usage_exits_with_2() {
    let scratch = crate::track::single_bead();
    for (arguments, words) in [
        ("", "Usage"),
        ("track m.npy", "--output"),
        ("track m.npy -o t.csv --method best", "qi, com, xcor, gauss"),
        ("track m.npy -o t.csv --set colour=red", "blank_pixels"),
        ("track m.npy -o t.csv --find-beads", "needs --roi-size"),
        ("track m.npy -o t.csv --roi-size 32", "give --rois or --find-beads"),
        ("track m.npy -o t.csv --z-unit nm", "need --lut"),
        ("track m.npy -o t.csv --frames 4:2", "100:200"),
        ("devices --threads 0", "--threads"),
        ("devices --device gpu", "auto, cpu, cuda or cuda:N"),
        ("volume gaussian m.npy o.npy --sigma 1,2", "one number or 3"),
        ("volume denoise m.npy o.npy --low 1", "both --low and --high"),
    ] {
        scratch.fails(arguments, 2, words);
    }
}

#[test]
fn bench_prints_its_figures_as_json() {
    let report = Scratch::new().json("bench tracking --quick --json");
    let figures = report["figures"].as_object().unwrap();
    assert!(figures.len() > 5, "{report}");
    assert!(
        figures.iter().all(|(name, figure)| name.starts_with("tracking.") && figure["value"].is_number()),
        "{report}"
    );
}
