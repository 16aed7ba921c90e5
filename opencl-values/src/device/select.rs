//! Chooses a device from the words that a user gives.

use std::fmt;
use std::str::FromStr;

use atomspace::Placement;

use crate::{DeviceInfo, DeviceKind, Error, Result};

/// A way to name an OpenCL device. Of several that match, the first GPU is taken.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Selector {
    /// Any device: `auto`.
    #[default]
    Any,
    /// A GPU: `gpu`.
    Gpu,
    /// The device with this [`DeviceInfo::index`]: `1`.
    Index(usize),
    /// The device at this [`DeviceInfo::position`]: `1:0`.
    Position(usize, usize),
    /// A device whose names contain these: `NVIDIA:H100`. An empty part matches any name.
    Named {
        /// Part of the platform's name.
        platform: String,
        /// Part of the device's name.
        device: String,
    },
}

impl Selector {
    /// The preferred device among those that match.
    pub fn choose<'a>(&self, devices: &'a [DeviceInfo]) -> Result<&'a DeviceInfo> {
        let matching = devices.iter().filter(|info| self.matches(info));
        if let Some(best) = matching.min_by_key(|info| info.kind) {
            return Ok(best);
        }
        let mut known = Vec::new();
        for info in devices {
            known.push(format!("{}:{}", info.platform, info.name));
        }
        Err(Error::NoSuchDevice {
            wanted: self.to_string(),
            known,
        })
    }

    /// The device that a placement names, if it names one.
    pub fn of_placement(placement: &Placement) -> Result<Option<Self>> {
        if let Placement::Device(name) = placement {
            name.parse().map(Some)
        } else {
            Ok(None)
        }
    }

    /// Reads the two halves of `PLATFORM:DEVICE`, which are positions if both are numbers.
    pub(crate) fn of_parts(platform: &str, device: &str) -> Self {
        match (platform.parse(), device.parse()) {
            (Ok(platform), Ok(device)) => Self::Position(platform, device),
            _ => Self::Named {
                platform: platform.into(),
                device: device.into(),
            },
        }
    }

    fn matches(&self, info: &DeviceInfo) -> bool {
        match self {
            Self::Any => true,
            Self::Gpu => info.kind == DeviceKind::Gpu,
            Self::Index(index) => info.index == *index,
            Self::Position(platform, device) => info.position == (*platform, *device),
            Self::Named { platform, device } => {
                info.platform.contains(platform) && info.name.contains(device)
            }
        }
    }
}

impl FromStr for Selector {
    type Err = Error;

    /// An `opencl://` URL names its device.
    fn from_str(text: &str) -> Result<Self> {
        if let Some(address) = text.strip_prefix("opencl://")
            && let Some((platform, rest)) = address.split_once(':')
        {
            let device = rest.split('/').next().unwrap_or(rest);
            return Ok(Self::of_parts(platform, device));
        }
        Ok(match (text, text.split_once(':')) {
            ("auto", _) => Self::Any,
            ("gpu", _) => Self::Gpu,
            (_, None) => Self::Index(text.parse().map_err(|_| Error::BadSelector(text.into()))?),
            (_, Some((platform, device))) => Self::of_parts(platform, device),
        })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => out.write_str("auto"),
            Self::Gpu => out.write_str("gpu"),
            Self::Index(index) => write!(out, "{index}"),
            Self::Position(platform, device) => write!(out, "{platform}:{device}"),
            Self::Named { platform, device } => write!(out, "{platform}:{device}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(text: &str) -> Result<usize> {
        let device = |index, position, platform: &str, name: &str, kind| DeviceInfo {
            index,
            position,
            platform: platform.into(),
            name: name.into(),
            kind,
            ..DeviceInfo::default()
        };
        let devices = [
            device(0, (0, 0), "Portable", "cpu-skylake", DeviceKind::Cpu),
            device(1, (1, 0), "Big Vendor", "Card 100", DeviceKind::Gpu),
            device(2, (1, 1), "Big Vendor", "Card 200", DeviceKind::Gpu),
        ];
        Ok(text.parse::<Selector>()?.choose(&devices)?.index)
    }

    #[test]
    fn the_first_gpu_wins_over_a_cpu_that_is_listed_before_it() {
        for text in ["auto", "gpu", ":", "r:"] {
            assert_eq!(chosen(text), Ok(1), "{text}");
        }
    }

    #[test]
    fn names_and_indices_reach_every_device() {
        for (text, index) in [
            ("Port:", 0),
            (":200", 2),
            ("g V:d 1", 1),
            ("0", 0),
            ("1:1", 2),
        ] {
            assert_eq!(chosen(text), Ok(index), "{text}");
        }
    }

    #[test]
    fn a_miss_lists_the_devices() {
        for text in ["portable:", "3", "0:1"] {
            assert!(
                chosen(text)
                    .unwrap_err()
                    .to_string()
                    .contains("`Big Vendor:Card 200`")
            );
        }
        assert_eq!(chosen("fast"), Err(Error::BadSelector("fast".into())));
    }
}
