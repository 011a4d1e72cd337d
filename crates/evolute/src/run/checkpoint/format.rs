//! The bytes of a checkpoint: a signature, the version (4 bytes), the body's length (8), its CRC-32
//! (4), and the body. Numbers are little-endian.
//!
//! The body is two MessagePack values with named fields, the run's identity and its state. A field
//! with a default can be added to either under the same version.

use std::io::Read;

const SIGNATURE: &[u8] = b"EVOLUTE CHECKPOINT\n";
const VERSION: u32 = 1;
pub(super) const HEADER: usize = SIGNATURE.len() + 16;

/// Fills in the header, for which `file` begins with room.
pub(super) fn write_header(file: &mut [u8]) {
    let (header, body) = file.split_at_mut(HEADER);
    let length = body.len() as u64;
    let sum = crc32fast::hash(body);
    header.copy_from_slice(
        &[SIGNATURE, &VERSION.to_le_bytes(), &length.to_le_bytes(), &sum.to_le_bytes()].concat(),
    );
}

/// Returns the body, or what is wrong with the file as a clause. Another kind of file is not read to its end.
pub(super) fn read_body(mut file: impl Read) -> std::io::Result<Result<Vec<u8>, String>> {
    let mut header = Vec::new();
    let mut body = Vec::new();
    file.by_ref().take(HEADER as u64).read_to_end(&mut header)?;
    if header.iter().zip(SIGNATURE).any(|(found, expected)| found != expected) {
        return Ok(Err("it is not a checkpoint of Evolute".to_owned()));
    } else if header.len() < HEADER {
        return Ok(Err(format!("it is truncated, to {} bytes", header.len())));
    }
    let number = |from: usize, bytes: usize| {
        header[SIGNATURE.len() + from..][..bytes].iter().rfold(0, |high, &byte| high << 8 | u64::from(byte))
    };
    let version = number(0, 4);
    let length = number(4, 8);
    let sum = number(12, 4);
    if version > u64::from(VERSION) {
        return Ok(Err(format!(
            "it has version {version}, and this Evolute reads up to version {VERSION}, so upgrade Evolute"
        )));
    }
    let read = file.take(length.saturating_add(1)).read_to_end(&mut body)? as u64;
    Ok(if read < length {
        Err(format!("it is truncated, with {read} of its {length} bytes of state"))
    } else if version == 0 || read > length || u64::from(crc32fast::hash(&body)) != sum {
        Err("it is damaged or altered, and does not match its checksum".to_owned())
    } else {
        Ok(body)
    })
}

#[cfg(test)]
mod tests {
    use super::{HEADER, read_body, write_header};

    #[test]
    fn every_cut_and_every_flipped_bit_is_found() {
        let mut file = [&[0; HEADER][..], b"some state"].concat();
        write_header(&mut file);
        let read = |bytes: &[u8]| read_body(bytes).unwrap();
        assert_eq!(read(&file).unwrap(), b"some state");
        assert!(read(&[&file[..], b"!"].concat()).unwrap_err().contains("altered"));
        for at in 0..file.len() {
            assert!(read(&file[..at]).unwrap_err().contains("truncated"));
            for bit in 0..8 {
                let mut altered = file.clone();
                altered[at] ^= 1 << bit;
                assert!(read(&altered).is_err(), "byte {at}, bit {bit}");
            }
        }
    }
}
