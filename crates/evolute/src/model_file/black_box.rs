//! A black box in the model file. Long arrays are little-endian numbers in Base64.

use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use evolute_network::convolutional::{ConvNetwork, FrontEnd};
use evolute_network::{Architecture, DenseShape, Network, Scaling, TargetScaling};
use serde::{Deserialize, Serialize};

use super::{damaged, fields, from_path, from_text, save, write};
use crate::model::{Estimator, KnnModel, Schema, checked_shape};
use crate::signals::{sides, tensor_shape};
use crate::{BlackBox, Error, Kind, Learning, Metric};

#[derive(Serialize, Deserialize)]
struct StoredBlackBox {
    training: Learning,
    #[serde(skip_serializing_if = "Option::is_none")]
    network: Option<StoredNetwork>,
    #[serde(skip_serializing_if = "Option::is_none")]
    convolutional: Option<StoredConvolutional>,
    #[serde(skip_serializing_if = "Option::is_none")]
    neighbours: Option<StoredNeighbours>,
}

#[derive(Serialize, Deserialize)]
struct StoredConvolutional {
    front_end: FrontEnd,
    layers: Vec<evolute_network::Layer>,
    centre: f64,
    spread: f64,
    /// The weights are stored in float32.
    weights: String,
}

#[derive(Serialize, Deserialize)]
struct StoredNetwork {
    #[serde(flatten)]
    shape: DenseShape,
    scaling: Scaling,
    centre: f64,
    spread: f64,
    /// The weights are stored in float32.
    weights: String,
}

/// The training rows of a model of neighbours, whose arrays are stored in float64.
#[derive(Serialize, Deserialize)]
struct StoredNeighbours {
    k: usize,
    metric: Metric,
    by_distance: bool,
    scaling: Option<Scaling>,
    points: String,
    targets: String,
    weights: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    places: Option<String>,
}

impl BlackBox {
    /// Returns the text of the model file.
    pub fn to_json(&self) -> String {
        let mut file = StoredBlackBox {
            training: self.training.clone(),
            network: None,
            convolutional: None,
            neighbours: None,
        };
        match &*self.estimator {
            Estimator::Network(Network {
                shape,
                scaling,
                weights,
                target: TargetScaling { centre, spread },
            }) => {
                let weights = encode(weights, |weight: f64| (weight as f32).to_le_bytes());
                let shape = shape.clone();
                let scaling = scaling.clone();
                file.network =
                    Some(StoredNetwork { shape, scaling, centre: *centre, spread: *spread, weights });
            }
            Estimator::Convolutional(ConvNetwork { front_end, architecture, weights, target }) => {
                file.convolutional = Some(StoredConvolutional {
                    front_end: front_end.clone(),
                    layers: architecture.layers.clone(),
                    centre: target.centre,
                    spread: target.spread,
                    weights: encode(weights, f32::to_le_bytes),
                });
            }
            Estimator::Neighbours(knn_model) => {
                file.neighbours = Some(StoredNeighbours {
                    k: knn_model.k,
                    metric: knn_model.metric,
                    by_distance: knn_model.by_distance,
                    scaling: knn_model.scaling.clone(),
                    points: encode(&knn_model.points, f64::to_le_bytes),
                    targets: encode(&knn_model.targets, f64::to_le_bytes),
                    weights: knn_model.weights.as_ref().map(|weights| encode(weights, f64::to_le_bytes)),
                    places: knn_model.places.as_ref().map(|places| {
                        encode(&Vec::from_iter(places.iter().map(|&place| place as f64)), f64::to_le_bytes)
                    }),
                });
            }
        }
        write(&self.schema, &file)
    }

    /// Reads the text of a model file.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        from_text(text, read)
    }

    /// Writes the model file. Whatever happens, `path` then holds the old file or the whole new one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        save(path.as_ref(), &self.to_json())
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        from_path(path.as_ref(), read)
    }
}

pub(super) fn read(schema: Schema, bytes: &[u8]) -> Result<BlackBox, String> {
    if !schema.kind.is_black_box() {
        return Err("holds formulas, and not a network or neighbours".to_owned());
    }
    let StoredBlackBox { training, network, convolutional, neighbours } = fields(bytes)?;
    let estimator = match (schema.kind, network, convolutional, neighbours) {
        (kind, ..) if kind != training.method.kind() => Err("its training is of another kind".to_owned()),
        (Kind::Cnn, _, Some(network), _) => network.checked(&schema).map(Estimator::Convolutional),
        _ if schema.inputs.is_empty() => Err("it has no inputs".to_owned()),
        (Kind::Mlp, Some(layers), ..) => layers.checked(&schema).map(Estimator::Network),
        (Kind::Knn, .., Some(rows)) => rows.checked(&schema).map(Estimator::Neighbours),
        _ => Err("it has no `network`, `convolutional` or `neighbours` of its kind".to_owned()),
    };
    Ok(BlackBox {
        estimator: Arc::new(estimator.map_err(|fault| damaged(&fault))?),
        schema: Arc::new(schema),
        training,
    })
}

impl StoredNetwork {
    fn checked(self, schema: &Schema) -> Result<Network, String> {
        let shape = checked_shape(self.shape)?;
        let inputs = schema.inputs.len();
        if shape.inputs() != inputs
            || !self.scaling.suits(inputs)
            || shape.outputs() != schema.classes.len().max(1)
        {
            return Err("its network does not suit its inputs and classes".to_owned());
        }
        let single = |bytes| f32::from_le_bytes(bytes).into();
        let weights = decode(&self.weights, "weights", Some(shape.size() - inputs), single)?;
        Ok(Network {
            shape,
            scaling: self.scaling,
            weights,
            target: TargetScaling { centre: self.centre, spread: self.spread },
        })
    }
}

impl StoredConvolutional {
    fn checked(self, schema: &Schema) -> Result<ConvNetwork, String> {
        let Self { front_end, layers, centre, spread, weights } = self;
        let input = tensor_shape(&sides(front_end.input)).map_err(|error| error.to_string())?;
        let numbers = [&front_end.centres, &front_end.factors].into_iter().flatten();
        if !front_end.is_sound() || numbers.into_iter().any(|number| !number.is_finite()) {
            return Err("the parts of its front end do not fit together".to_owned());
        }
        let architecture = Architecture { input: front_end.output(), layers };
        architecture.check()?;
        if architecture != architecture.folded()
            || ![0, input.size()].contains(&schema.inputs.len())
            || architecture.outputs() != schema.classes.len().max(1)
        {
            return Err("its network does not suit its inputs and classes".to_owned());
        }
        let weights =
            decode(&weights, "weights", Some(architecture.size()), |bytes| f32::from_le_bytes(bytes).into())?;
        let weights = weights.into_iter().map(|weight| weight as f32).collect();
        Ok(ConvNetwork { front_end, architecture, weights, target: TargetScaling { centre, spread } })
    }
}

impl StoredNeighbours {
    fn checked(self, schema: &Schema) -> Result<KnnModel, String> {
        let Self { k, metric, by_distance, scaling, .. } = self;
        let targets = decode(&self.targets, "targets", None, f64::from_le_bytes)?;
        let rows = targets.len();
        let width = schema.inputs.len();
        let classes = schema.classes.len() as f64;
        let points = decode(&self.points, "points", Some(rows * width), f64::from_le_bytes)?;
        let weights =
            self.weights.map(|text| decode(&text, "weights", Some(rows), f64::from_le_bytes)).transpose()?;
        let places =
            self.places.map(|text| decode(&text, "places", Some(rows), f64::from_le_bytes)).transpose()?;
        let is_class = |target: &f64| target.fract() == 0.0 && (0.0..classes).contains(target);
        if !(1..=rows).contains(&k) {
            Err(format!("`k` is {k}, and it has {rows} rows"))
        } else if scaling.as_ref().is_some_and(|scaling| !scaling.suits(width)) {
            Err("its scaling does not suit its inputs".to_owned())
        } else if classes > 0.0 && !targets.iter().all(is_class) {
            Err("one of its targets is no class".to_owned())
        } else if weights.iter().flatten().any(|&weight| weight <= 0.0) {
            Err("one of its weights is not above 0".to_owned())
        } else {
            Ok(KnnModel {
                k,
                metric,
                by_distance,
                scaling,
                points,
                targets,
                weights,
                places: places.map(|places| places.into_iter().map(|place| place as usize).collect()),
                index: Default::default(),
            })
        }
    }
}

fn encode<T: Copy, const N: usize>(values: &[T], bytes: impl Fn(T) -> [u8; N]) -> String {
    BASE64_STANDARD.encode(values.iter().map(|&value| bytes(value)).collect::<Vec<_>>().as_flattened())
}

/// Decodes an array, which must hold finite numbers, and `count` of them if that is given.
fn decode<const N: usize>(
    text: &str,
    name: &str,
    count: Option<usize>,
    number: impl Fn([u8; N]) -> f64,
) -> Result<Vec<f64>, String> {
    let bytes = BASE64_STANDARD.decode(text).map_err(|error| format!("`{name}` is not Base64: {error}"))?;
    let (whole, rest) = bytes.as_chunks::<N>();
    let values: Vec<f64> = whole.iter().copied().map(number).collect();
    if !rest.is_empty() || count.is_some_and(|count| count != values.len()) {
        Err(format!("`{name}` has the wrong length, {} bytes", bytes.len()))
    } else if values.iter().any(|value| !value.is_finite()) {
        Err(format!("one of its `{name}` is not finite"))
    } else {
        Ok(values)
    }
}
