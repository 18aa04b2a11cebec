//! `beadvox volume math`.

use std::path::PathBuf;

use beadvox::Device;
use beadvox::volume::{Operand, Stack};
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Args, FromArgMatches};

use super::companion::Pairing;
use super::files::Files;
use crate::cli::Outcome;
use crate::cli::console::{fail, warn};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    program: Program,
    #[command(flatten)]
    pairing: Pairing,
}

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    AtLeast,
    AtMost,
}

impl Operation {
    fn apply(self, boxes: &mut Stack<f32>, operand: impl Operand<f32>) -> beadvox::Result<()> {
        let mut volume = boxes.as_volume_mut();
        match self {
            Self::Add => volume.add(operand),
            Self::Subtract => volume.subtract(operand),
            Self::Multiply => volume.multiply(operand),
            Self::Divide => volume.divide(operand),
            Self::AtLeast => volume.maximum(operand),
            Self::AtMost => volume.minimum(operand),
        }
    }
}

/// What an operation takes: a number, or a file by its name or opened.
#[derive(Clone)]
enum Term<File> {
    Number(f64),
    File(File),
}

/// What one option asks for. `--clamp` is two operations.
type Operations = Vec<(Operation, Term<PathBuf>)>;

fn term(text: &str) -> Result<Term<PathBuf>, String> {
    match text.trim().parse::<f64>() {
        Ok(number) if (number as f32).is_finite() => Ok(Term::Number(number)),
        Ok(number) => Err(format!("{number:e} is no finite float32")),
        Err(_) => Ok(Term::File(text.into())),
    }
}

fn one_operation(operation: Operation, text: &str) -> Result<Operations, String> {
    match term(text)? {
        Term::Number(number) if operation == Operation::Divide && number as f32 == 0.0 => {
            Err("cannot divide by zero".into())
        }
        term => Ok(vec![(operation, term)]),
    }
}

fn clamp(text: &str) -> Result<Operations, String> {
    let limits = text.split_once(',').filter(|&limits| limits != ("", ""));
    let (low, high) = limits.ok_or("give LOW,HIGH, of which one may be left out")?;
    let given = [(Operation::AtLeast, low), (Operation::AtMost, high)]
        .into_iter()
        .filter(|(_, text)| !text.is_empty());
    let operations: Operations =
        given.map(|(operation, text)| Ok((operation, term(text)?))).collect::<Result<_, String>>()?;
    match operations[..] {
        [(_, Term::Number(low)), (_, Term::Number(high))] if low > high => {
            Err(format!("{low} is above {high}"))
        }
        _ => Ok(operations),
    }
}

/// The operations in the order of the command line, which clap's derived parsers do not keep.
struct Program(Operations);

impl Program {
    const GROUP: &str = "operation";
    const CLAMP: &str = "clamp";
    const ARITHMETIC: [(&str, Operation, &str); 4] = [
        ("add", Operation::Add, "Add a number, or a volume on the same grid"),
        ("subtract", Operation::Subtract, "Subtract one"),
        ("multiply", Operation::Multiply, "Multiply by one"),
        ("divide", Operation::Divide, "Divide by one"),
    ];
}

impl Args for Program {
    fn augment_args(command: clap::Command) -> clap::Command {
        let option = |name: &'static str| {
            Arg::new(name).long(name).action(ArgAction::Append).allow_hyphen_values(true).group(Self::GROUP)
        };
        let arithmetic = Self::ARITHMETIC.map(|(name, operation, help)| {
            option(name)
                .value_name("X")
                .help(help)
                .value_parser(move |text: &str| one_operation(operation, text))
        });
        let limits = "Keep the voxels between two numbers or volumes, of which one may be left out";
        command
            .group(ArgGroup::new(Self::GROUP).required(true).multiple(true))
            .args(arithmetic)
            .arg(option(Self::CLAMP).value_name("LOW,HIGH").help(limits).value_parser(clamp))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Program {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut placed = Vec::new();
        for name in Self::ARITHMETIC.map(|(name, ..)| name).into_iter().chain([Self::CLAMP]) {
            let places = matches.indices_of(name).into_iter().flatten();
            placed.extend(places.zip(matches.get_many::<Operations>(name).into_iter().flatten()));
        }
        placed.sort_by_key(|&(place, _)| place);
        Ok(Self(placed.into_iter().flat_map(|(_, operations)| operations.clone()).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|program| *self = program)
    }
}

pub fn run(Options { files, program, pairing }: &Options, device: &Device) -> Outcome {
    let mut inputs = vec![&files.input.path];
    for (_, term) in &program.0 {
        match term {
            Term::File(path) if !path.exists() => fail!("{} is neither a number nor a file", path.display()),
            Term::File(path) => inputs.push(path),
            Term::Number(_) => {}
        }
    }
    files.output.check(&inputs, None)?;
    let input = files.input.open()?;
    let open = |(operation, term): &(Operation, Term<PathBuf>)| match term {
        Term::Number(number) => Ok((*operation, Term::Number(*number))),
        Term::File(path) => Ok((*operation, Term::File(pairing.open(path, &files.input.reading, &input)?))),
    };
    let operations: Vec<_> = program.0.iter().map(open).collect::<Outcome<_>>()?;

    let mut step = files.step("math", &input);
    step.keeps_level = false;
    let mut is_finite = true;
    step.run(device, |mut boxes: Stack<f32>, numbers| {
        for (operation, term) in &operations {
            match term {
                Term::Number(number) => operation.apply(&mut boxes, *number)?,
                Term::File(file) => {
                    let other = file.read_beside(&boxes, numbers.clone())?;
                    operation.apply(&mut boxes, &other.as_volume())?
                }
            }
        }
        let result = boxes.into_volume();
        is_finite &= result.statistics()?.sum.is_finite();
        Ok(result)
    })?;
    if !is_finite {
        warn("the result holds NaN or infinite voxels");
    }
    Ok(())
}
