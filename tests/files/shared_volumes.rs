//! Volume files as real programs write them, against what mrcfile and tifffile read from them.

use beadvox::Device;
use beadvox::io::VolumeFile;

use crate::support::shared;

#[test]
#[ignore = "needs ../shared"]
fn every_file_reads_to_its_checksum_and_spacing() {
    let mut checked = 0;
    for folder in ["public", "written"].map(|name| shared("volumes/files").join(name)) {
        let table = std::fs::read_to_string(folder.join("expected.csv")).unwrap();
        let mut rows = table.lines().map(|line| line.split(',').collect::<Vec<_>>());
        let header = rows.next().unwrap();
        for row in rows {
            let expected = |name: &str| row[header.iter().position(|&heading| heading == name).unwrap()];
            let name = expected("file");
            let file = VolumeFile::open(folder.join(name)).unwrap();
            let volume = file.read::<f32>(&Device::cpu()).unwrap();
            let bytes: Vec<_> = volume.to_vec().unwrap().into_iter().flat_map(f32::to_le_bytes).collect();
            assert_eq!(format!("{:08x}", crc32fast::hash(&bytes)), expected("crc32_zyx"), "{name}");
            assert_eq!(
                file.shape(),
                ["nz", "ny", "nx"].map(|key| expected(key).parse::<usize>().unwrap()),
                "{name}"
            );
            assert_eq!(file.sample_type().to_string(), expected("dtype"), "{name}");
            // The expected values leave out Micro-Manager's own record, in which this file states 1 µm.
            let unit = if name.starts_with("ndtiff") { "um" } else { expected("unit") };
            assert_eq!(file.unit(), unit.parse().ok(), "{name}");
            for (key, found) in ["spacing_z", "spacing_y", "spacing_x"].into_iter().zip(volume.spacing()) {
                assert!(
                    (found / expected(key).parse().unwrap_or(1.0) - 1.0).abs() < 1e-6,
                    "{name}: {key} is {found}"
                );
            }
            checked += 1;
        }
    }
    assert_eq!(checked, 30);
}
