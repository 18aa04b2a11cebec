//! Traces hold whole rows whatever happens.

use std::fs;

use beadvox::ErrorKind;
use beadvox::io::{TraceReader, TraceSettings, TraceWriter};
use beadvox::tracking::{Localization, Settings, Status};

use crate::support::{OLD_TRACE, Scratch, assert_fails};

fn random_rows(count: u32) -> Vec<Localization> {
    let mut random = fastrand::Rng::with_seed(5);
    let row = |bead| {
        let position =
            [4, 4, 12].map(|decades| (random.f64() - 0.3) * 10_f64.powi(random.i32(-decades..=decades)));
        let mut row = Localization::new(
            bead,
            position,
            [Status::OK, Status::POOR_MATCH | Status::NEAR_EDGE][random.usize(..2)],
        );
        row.quality = random.f32();
        row
    };
    (0..count).map(row).collect()
}

#[test]
fn every_flush_ends_with_a_row_and_every_number_is_right() {
    let (scratch, rows) = (Scratch::new(), random_rows(20_000));
    let mut settings = TraceSettings::new(Settings::new(32, 32));
    settings.diagnostics = true;
    let texts = [1, 37, 20_000].map(|batch| {
        let mut trace = TraceWriter::create(scratch.path("trace"), &settings).unwrap();
        for (index, rows) in rows.chunks(batch).enumerate() {
            trace.push_with_values(u64::MAX, rows, None, &[]);
            trace.flush().unwrap();
            if index < 50 {
                let text = fs::read_to_string(trace.partial_path().unwrap()).unwrap();
                assert!(text.ends_with('\n') && text.lines().count() == 1 + (index + 1) * batch);
            }
        }
        trace.finish().unwrap();
        fs::read(scratch.path("trace")).unwrap()
    });
    assert!(texts[0] == texts[1] && texts[0] == texts[2]);
    assert_eq!(scratch.names(), ["trace", "trace.settings.json"]);

    let found: Vec<_> =
        TraceReader::open(scratch.path("trace")).unwrap().map(|row| row.unwrap().localization).collect();
    assert_eq!(found.len(), rows.len());
    for (found, row) in found.iter().zip(&rows) {
        assert_eq!((found.bead, found.status), (row.bead, row.status));
        let errors =
            [(found.x - row.x) / 5.1e-6, (found.y - row.y) / 5.1e-6, (found.z / row.z - 1.0) / 5.1e-6];
        assert!(
            errors.iter().all(|error| error.abs() < 1.0) && (found.quality - row.quality).abs() < 5.1e-4,
            "{found:?} {row:?}"
        );
    }
}

#[test]
fn an_unfinished_trace_keeps_its_rows_and_spares_the_older_one() {
    let (scratch, settings) = (Scratch::new(), TraceSettings::new(Settings::new(32, 32)));
    let path = scratch.file("trace", OLD_TRACE);
    drop(TraceWriter::create(&path, &settings).unwrap());
    assert_eq!(scratch.names(), ["trace"]);

    TraceWriter::create(&path, &settings).unwrap().push_with_values(0, &random_rows(500), None, &[]);
    assert_eq!(fs::read(&path).unwrap(), OLD_TRACE.as_bytes());
    assert_eq!(TraceReader::open(scratch.path("trace.partial")).unwrap().flatten().count(), 500);
    assert_eq!(TraceSettings::read(scratch.path("trace.partial.settings.json")).unwrap(), settings);
}

#[test]
fn a_bad_row_is_refused_with_its_line() {
    let scratch = Scratch::new();
    let path = scratch.file(
        "trace",
        "bead,frame,x,y,z,status,quality\r\n3,0,1.5,2,,ok,1\r\n\r\n3,1,1.5,two,,ok,1\r\n3,2,1,2,3,ok,1\r\n",
    );
    let mut rows = TraceReader::open(path).unwrap();
    assert_eq!(rows.next().unwrap().unwrap().localization.bead, 3);
    assert_fails(rows.next().unwrap(), ErrorKind::Malformed, "line 4: \"two\" is not a valid y");
    assert!(rows.next().is_none());
}
