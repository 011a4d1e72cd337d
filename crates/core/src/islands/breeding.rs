//! Mutation and crossover of programs. Each edit replaces a whole subtree or step, so no word is ever idle.
//!
//! A *step* is what changes the accumulator and leaves the stack as it was: one word, or a subtree and the word that
//! joins it.

use super::{Action, Code, Source, Word};

/// This is the payload of the constant 1.
const ONE: u32 = 1f32.to_bits() >> 8;
/// This is the bit of a payload that holds a constant's sign.
const SIGN: u32 = 1 << 23;
/// A constant's payload grows by this for each doubling.
const OCTAVE: u32 = 1 << 15;

/// Dice give the random numbers of one child, by O'Neill's permuted congruential generator in 32 bits.
#[derive(Clone, Copy, Debug)]
pub struct Dice(u32);

impl Dice {
    /// Makes the dice of one `place` on an `island`, in one `generation`.
    #[inline]
    pub fn new(seed: u32, island: u32, generation: u32, place: u32) -> Self {
        Self(
            [island, generation, place]
                .into_iter()
                .fold(Self(seed).bits(), |hash, part| Self(hash ^ part).bits()),
        )
    }

    /// Returns 32 random bits.
    #[inline]
    pub fn bits(&mut self) -> u32 {
        self.0 = self.0.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        let word = (self.0 >> ((self.0 >> 28) + 4) ^ self.0).wrapping_mul(277_803_737);
        word >> 22 ^ word
    }

    /// Returns a number below `count`, which is at most 65,536.
    #[inline]
    pub fn below(&mut self, count: usize) -> usize {
        (((self.bits() >> 16) * count as u32) >> 16) as usize
    }
}

/// A repertoire is the actions that mutations draw, each entry as often as any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repertoire {
    /// These take an operand, and are no load.
    pub joins: [Action; 8],
    /// These take none.
    pub functions: [Action; 8],
}

impl Repertoire {
    /// This one suits most laws.
    pub const USUAL: Self = {
        use Action::*;
        Self {
            joins: [Add, Mul, Sub, Div, Add, Mul, SubFrom, DivInto],
            functions: [Square, Sqrt, Exp, Log, Sin, Cos, Square, Sqrt],
        }
    };
}

/// Returns a child of `parent` after one edit or more, unless it needs too many registers.
#[inline]
pub(super) fn child(
    parent: &Code,
    mate: &Code,
    repertoire: &Repertoire,
    leaves: usize,
    dice: &mut Dice,
) -> Option<Code> {
    let mut breeder =
        Breeder { repertoire, leaves, dice, piece: [Word::default(); Code::LENGTH + 1], length: 0 };
    let mut child = *parent;
    loop {
        breeder.edit(&mut child, mate);
        if breeder.dice.below(3) > 0 {
            return child.is_well_formed().then_some(child);
        }
    }
}

struct Breeder<'a> {
    repertoire: &'a Repertoire,
    leaves: usize,
    dice: &'a mut Dice,
    /// These are the words that an edit puts in.
    piece: [Word; Code::LENGTH + 1],
    length: usize,
}

impl Breeder<'_> {
    #[inline]
    fn edit(&mut self, code: &mut Code, mate: &Code) {
        let end = 1 + self.dice.below(code.words().len());
        let last = code.words()[end - 1];
        let kind = self.dice.below(16);
        if kind < 4 && self.nudge_a_constant(code, end - 1) {
            return;
        }
        let has_step = last.action() != Action::Load;
        if kind == 4 || kind == 5 || (!has_step && (kind == 10 || kind == 11)) {
            return code.set(end - 1, self.changed(last));
        }
        self.length = 0;
        let start = match kind {
            0..=9 => end,
            10..=12 if last.source() == Source::Stack => code.subtree_start(end - 1),
            10..=12 => end - usize::from(has_step),
            13 | 14 => code.subtree_start(end),
            _ => end,
        };
        match kind {
            0..=9 | 12 => self.add_step(),
            10 | 11 => {}
            13 => self.add_load(),
            _ => {
                let end = 1 + self.dice.below(mate.words().len());
                mate.words()[mate.subtree_start(end)..end].iter().for_each(|&word| self.add(word));
                if kind == 15 {
                    self.add_pop();
                }
            }
        }
        code.splice(start, end, &self.piece[..self.length]);
    }

    /// Moves the first constant from `position` on, round the end, by a step of any scale. Says whether there is one.
    #[inline]
    fn nudge_a_constant(&mut self, code: &mut Code, position: usize) -> bool {
        let mut positions = (position..code.words().len()).chain(0..position);
        let Some(at) = positions.find(|&at| code.words()[at].source() == Source::Constant) else {
            return false;
        };
        let word = code.words()[at];
        let reach = OCTAVE >> self.dice.below(14);
        let size = (word.payload() & !SIGN) + self.dice.below(2 * reach as usize) as u32;
        let size = size.clamp(ONE - 40 * OCTAVE, ONE + 40 * OCTAVE) - reach;
        code.set(at, Word::new(word.action(), Source::Constant, word.payload() & SIGN | size));
        true
    }

    /// Returns `word` with another action or operand.
    #[inline]
    fn changed(&mut self, word: Word) -> Word {
        if word.action() == Action::Load {
            Word::new(Action::Load, Source::Leaf, self.leaf())
        } else if word.source() == Source::Nothing {
            self.function()
        } else if word.source() == Source::Stack || self.dice.below(2) == 0 {
            Word::new(self.join(), word.source(), word.payload())
        } else {
            self.with_operand(word.action())
        }
    }

    #[inline]
    fn add(&mut self, word: Word) {
        self.piece[self.length] = word;
        self.length += 1;
    }

    #[inline]
    fn add_load(&mut self) {
        let leaf = self.leaf();
        self.add(Word::new(Action::Load, Source::Leaf, leaf));
    }

    #[inline]
    fn add_pop(&mut self) {
        let join = self.join();
        self.add(Word::new(join, Source::Stack, 0));
    }

    /// Adds one word, or a subtree of two words and the word that joins it.
    #[inline]
    fn add_step(&mut self) {
        let has_subtree = self.dice.below(3) == 0;
        if has_subtree {
            self.add_load();
        }
        let word = if self.dice.below(4) == 0 {
            self.function()
        } else {
            let join = self.join();
            self.with_operand(join)
        };
        self.add(word);
        if has_subtree {
            self.add_pop();
        }
    }

    /// Returns a word of this `action` with a leaf, with 1, or with a constant between 1/64 and 16 of either sign.
    #[inline]
    fn with_operand(&mut self, action: Action) -> Word {
        match self.dice.below(8) {
            0 => Word::new(action, Source::Constant, ONE),
            1 | 2 => {
                let size = ONE - 6 * OCTAVE + 5 * self.dice.below(2 * OCTAVE as usize) as u32;
                Word::new(action, Source::Constant, size | self.dice.bits() & SIGN)
            }
            _ => Word::new(action, Source::Leaf, self.leaf()),
        }
    }

    #[inline]
    fn leaf(&mut self) -> u32 {
        self.dice.below(self.leaves) as u32
    }

    #[inline]
    fn join(&mut self) -> Action {
        self.repertoire.joins[self.dice.below(8)]
    }

    #[inline]
    fn function(&mut self) -> Word {
        Word::new(self.repertoire.functions[self.dice.below(8)], Source::Nothing, 0)
    }
}
