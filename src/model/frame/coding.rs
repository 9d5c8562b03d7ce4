//! How variables become numeric terms.

use serde::{Deserialize, Serialize};

use super::{Measure, Schema};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coding {
    /// An interval's two bounds; an indicator for each level but the first.
    Bounds,
    /// An interval's centre and log range; levels as for `Bounds`.
    LogRange,
    /// An interval's two bounds; an indicator for every level, so that no level is special.
    AllLevels,
    /// Every variable's centre, then every variable's range.
    CentresAndRanges,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Part {
    Lower,
    Upper,
    Centre,
    Range,
    LogRange(f64),
    Level(u32),
    /// A category's code.
    Code,
}

impl Part {
    pub fn of(self, lower: f64, upper: f64) -> f64 {
        match self {
            Self::Lower | Self::Level(_) | Self::Code => lower,
            Self::Upper => upper,
            Self::Centre => lower.midpoint(upper),
            Self::Range => upper - lower,
            Self::LogRange(least) => (if upper == lower { least } else { upper - lower }).ln(),
        }
    }
}

pub struct Term {
    pub variable: usize,
    /// The term is the value in the data's units times this.
    pub unit: f64,
    pub(super) part: Part,
}

impl Term {
    pub fn is_indicator(&self) -> bool {
        matches!(self.part, Part::Level(_))
    }

    pub fn name(&self, schema: &Schema) -> String {
        let variable = &schema.variables[self.variable];
        let name = &variable.name;
        match (self.part, &variable.measure) {
            (Part::Level(level), Measure::Categorical { levels }) => {
                format!("{name}={}", levels[level as usize])
            }
            (Part::Lower, Measure::Interval { .. }) => format!("lower({name})"),
            (Part::Upper, _) => format!("upper({name})"),
            (Part::Centre, Measure::Interval { .. }) => format!("centre({name})"),
            (Part::LogRange(_), _) => format!("log range({name})"),
            _ => name.clone(),
        }
    }
}

impl Schema {
    pub fn terms(&self, coding: Coding) -> Vec<Term> {
        let mut terms = Vec::new();
        for (variable, measure) in self.variables.iter().map(|variable| &variable.measure).enumerate() {
            let (unit, parts) = match (measure, coding) {
                (Measure::Categorical { levels }, _) => (
                    1.0,
                    (u32::from(coding != Coding::AllLevels)..levels.len() as u32).map(Part::Level).collect(),
                ),
                (&Measure::Numeric { unit } | &Measure::Interval { unit, .. }, Coding::CentresAndRanges) => {
                    (unit, vec![Part::Centre, Part::Range])
                }
                (&Measure::Numeric { unit }, _) => (unit, vec![Part::Lower]),
                (&Measure::Interval { unit, least_range }, Coding::LogRange) => {
                    (unit, vec![Part::Centre, Part::LogRange(least_range)])
                }
                (&Measure::Interval { unit, .. }, _) => (unit, vec![Part::Lower, Part::Upper]),
            };
            terms.extend(parts.into_iter().map(|part| Term { variable, unit, part }));
        }
        terms.sort_by_key(|term| term.part == Part::Range);
        terms
    }
}
