//! What a request asks for. The top byte of an opcode is its family, and the rest its number there.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Nothing,
    Exit,
    Abort,
    HostCall,
    System,
    Allocate,
    Free,
    Stdio(Stdio),
    Printf(Target, Arguments),
    Fortran(Fortran),
}

/// Where output goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Stdout,
    Stderr,
    /// The request starts by naming it.
    Stream,
}

/// How `printf`'s arguments lie in their list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arguments {
    /// Each at a multiple of its size, as on NVIDIA.
    Aligned,
    /// With no padding, as on AMD.
    Packed,
}

/// Named after C's functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stdio {
    Fwrite(Target),
    Puts,
    Fread,
    Fgets,
    Fopen,
    Fclose,
    Feof,
    Ferror,
    Clearerr,
    Fseek,
    Ftell,
    Fflush,
    Ungetc,
    Remove,
    Rename,
}

/// Named after the entry points of flang's I/O runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fortran {
    BeginExternalListOutput,
    BeginExternalFormattedOutput,
    EnableHandlers,
    EndIoStatement,
    OutputInteger8,
    OutputInteger16,
    OutputInteger32,
    OutputInteger64,
    OutputInteger128,
    OutputReal32,
    OutputReal64,
    OutputComplex32,
    OutputComplex64,
    OutputAscii,
    OutputCharacter,
    OutputLogical,
}

impl Request {
    pub fn decode(opcode: u32) -> Option<Self> {
        match ((opcode >> 24) as u8, opcode & 0xff_ffff) {
            (b'c', number) => of_libc(number),
            (b'o', 0) => Some(Self::HostCall),
            (b'f', number) => of_flang(number).map(Self::Fortran),
            _ => None,
        }
    }
}

fn of_libc(number: u32) -> Option<Request> {
    Some(match number {
        0 => Request::Nothing,
        1 => Request::Exit,
        2 => Request::Stdio(Stdio::Fwrite(Target::Stdout)),
        3 => Request::Stdio(Stdio::Fwrite(Target::Stderr)),
        4 => Request::Stdio(Stdio::Fwrite(Target::Stream)),
        5 => Request::Stdio(Stdio::Puts),
        6 => Request::Stdio(Stdio::Fread),
        7 => Request::Stdio(Stdio::Fgets),
        8 => Request::Stdio(Stdio::Fopen),
        9 => Request::Stdio(Stdio::Fclose),
        10 => Request::Allocate,
        11 => Request::Free,
        12 => Request::HostCall,
        13 => Request::Abort,
        14 => Request::Stdio(Stdio::Feof),
        15 => Request::Stdio(Stdio::Ferror),
        16 => Request::Stdio(Stdio::Clearerr),
        17 => Request::Stdio(Stdio::Fseek),
        18 => Request::Stdio(Stdio::Ftell),
        19 => Request::Stdio(Stdio::Fflush),
        20 => Request::Stdio(Stdio::Ungetc),
        21 => Request::Printf(Target::Stdout, Arguments::Aligned),
        22 => Request::Printf(Target::Stderr, Arguments::Aligned),
        23 => Request::Printf(Target::Stream, Arguments::Aligned),
        24 => Request::Printf(Target::Stdout, Arguments::Packed),
        25 => Request::Printf(Target::Stderr, Arguments::Packed),
        26 => Request::Printf(Target::Stream, Arguments::Packed),
        27 => Request::Stdio(Stdio::Remove),
        28 => Request::Stdio(Stdio::Rename),
        29 => Request::System,
        _ => return None,
    })
}

fn of_flang(number: u32) -> Option<Fortran> {
    Some(match number {
        0 => Fortran::BeginExternalListOutput,
        1 => Fortran::BeginExternalFormattedOutput,
        2 => Fortran::EnableHandlers,
        3 => Fortran::EndIoStatement,
        4 => Fortran::OutputInteger8,
        5 => Fortran::OutputInteger16,
        6 => Fortran::OutputInteger32,
        7 => Fortran::OutputInteger64,
        8 => Fortran::OutputInteger128,
        9 => Fortran::OutputReal32,
        10 => Fortran::OutputReal64,
        11 => Fortran::OutputComplex32,
        12 => Fortran::OutputComplex64,
        13 => Fortran::OutputAscii,
        14 => Fortran::OutputCharacter,
        15 => Fortran::OutputLogical,
        _ => return None,
    })
}
