//! Unpacks gzip, within the limit on how far it may grow.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use crate::limits;

/// What a gzip stream holds. It may have several members, and the zeros with which tapes and `tar` fill a block.
pub struct Gunzip<R> {
    /// Absent after the last.
    member: Option<GzDecoder<BufReader<Counted<R>>>>,
    unpacked: u64,
}

/// Whether a stream that begins with `start` is gzip.
pub fn is_gzip(start: &[u8]) -> bool {
    start.starts_with(&[0x1f, 0x8b])
}

impl<R: Read> Gunzip<R> {
    /// Unpacks `packed`, which need not be buffered.
    pub fn new(packed: R) -> Self {
        let packed = BufReader::with_capacity(32 << 10, Counted { stream: packed, bytes: 0 });
        Self { member: Some(GzDecoder::new(packed)), unpacked: 0 }
    }

    fn next_member(&mut self) -> io::Result<()> {
        let Some(mut packed) = self.member.take().map(GzDecoder::into_inner) else { return Ok(()) };
        loop {
            let pending = packed.fill_buf()?;
            match pending.iter().take_while(|byte| **byte == 0).count() {
                0 if pending.is_empty() => return Ok(()),
                0 => break,
                zeros => packed.consume(zeros),
            }
        }
        self.member = Some(GzDecoder::new(packed));
        Ok(())
    }
}

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.member {
            if self.unpacked > limits::unpacked(member.get_ref().get_ref().bytes) {
                let fault = format!("it {}; unpack it first", limits::UNPACKS);
                return Err(io::Error::new(io::ErrorKind::InvalidData, fault));
            }
            let damaged = |cause| {
                io::Error::new(
                    io::ErrorKind::InvalidData,
                    format!("its gzip data is damaged or cut short ({cause})"),
                )
            };
            let count = member.read(buffer).map_err(damaged)?;
            if count > 0 || buffer.is_empty() {
                self.unpacked += count as u64;
                return Ok(count);
            }
            self.next_member()?;
        }
        Ok(0)
    }
}

/// A stream, and the bytes that it has given.
struct Counted<R> {
    stream: R,
    bytes: u64,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer).inspect(|&count| self.bytes += count as u64)
    }
}
