//! Reads just enough x86-64 machine code to find a frame pointer that the kernel did not save.

const PUSH_RBP: u8 = 0x55;
const MOV_RBP_RSP: [u8; 3] = [0x48, 0x89, 0xe5];

/// How far below its frame pointer a function keeps the stack pointer, given its code so far.
///
/// `None` if it sets no frame pointer, or if the distance is not a constant.
pub(super) fn frame_size(code: &[u8]) -> Option<u64> {
    // Compilers put early exits before the prologue, and other work between its instructions.
    let start = (0..code.len()).find(|&at| {
        code[at..].starts_with(&MOV_RBP_RSP) && code[at.saturating_sub(24)..at].contains(&PUSH_RBP)
    })?;
    let mut code = &code[start + MOV_RBP_RSP.len()..];
    let mut size = 0;
    loop {
        let (grows_by, length) = match *code {
            // push
            [0x50..=0x57, ..] => (8, 1),
            [0x41, 0x50..=0x57, ..] => (8, 2),
            // sub rsp, n; and add rsp, -128, which is shorter than its sub
            [0x48, 0x83, 0xec, n, ..] => (n.into(), 4),
            [0x48, 0x81, 0xec, a, b, c, d, ..] => (u32::from_le_bytes([a, b, c, d]).into(), 7),
            [0x48, 0x83, 0xc4, 0x80, ..] => (128, 4),
            // and rsp, n, which realigns; and sub r11, n, which begins a loop of stack probes
            [0x48, 0x81 | 0x83, 0xe4, ..] | [0x49, 0x81, 0xeb, ..] => return None,
            _ => match length_of_move(code) {
                Some(length) => (0, length),
                None => return Some(size),
            },
        };
        size += grows_by;
        code = code.get(length..)?;
    }
}

/// The length of the first instruction, if it is of a kind that is found within prologues.
fn length_of_move(code: &[u8]) -> Option<usize> {
    let rex = code.first().filter(|&byte| byte & 0xf0 == 0x40);
    let wide = rex.is_some_and(|rex| rex & 8 != 0);
    let prefix = usize::from(rex.is_some());
    let rest = match &code[prefix..] {
        // xor, movsxd, test, mov and lea
        [0x31 | 0x63 | 0x85 | 0x89 | 0x8b | 0x8d, operand @ ..] => length_of_operand(operand)?,
        // mov of a constant
        [0xc7, operand @ ..] => length_of_operand(operand)? + 4,
        [0xb8..=0xbf, ..] if wide => 8,
        [0xb8..=0xbf, ..] => 4,
        _ => return None,
    };
    Some(prefix + 1 + rest)
}

/// The length of a ModRM byte with the index byte and the displacement that it calls for.
fn length_of_operand(code: &[u8]) -> Option<usize> {
    let (mode, register) = (code.first()? >> 6, code.first()? & 7);
    let indexed = mode != 3 && register == 4;
    let base = if indexed { code.get(1)? & 7 } else { register };
    let displacement = match (mode, base) {
        (0, 5) | (2, _) => 4,
        (1, _) => 1,
        _ => 0,
    };
    Some(1 + usize::from(indexed) + displacement)
}

pub(super) fn ends_with_call(code: &[u8]) -> bool {
    (0..code.len()).any(|at| match &code[at..] {
        [0xe8, _, _, _, _] => true,
        [0xff, operand @ ..] => {
            length_of_operand(operand) == Some(operand.len()) && (operand[0] >> 3) & 7 == 2
        }
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pushes_and_reserved_space_add_up() {
        // push rbp; mov rbp, rsp; push r15; mov r15, rdi; push rbx; sub rsp, 0x18; call rax
        let code = b"\x55\x48\x89\xe5\x41\x57\x49\x89\xff\x53\x48\x83\xec\x18\xff\xd0";
        assert_eq!(frame_size(code), Some(0x28));
        assert!(ends_with_call(code));
        assert!(!ends_with_call(&code[..14]));
    }

    #[test]
    fn a_frame_of_unknown_size_is_not_guessed_at() {
        // push rbp; mov rbp, rsp; and rsp, -64
        assert_eq!(frame_size(b"\x55\x48\x89\xe5\x48\x83\xe4\xc0"), None);
        // sub rsp, 0x18
        assert_eq!(frame_size(b"\x48\x83\xec\x18"), None);
    }
}
