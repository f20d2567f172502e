// A host for the single file: runs the golden case, then prints JSON for each photo. See docs/native.md.
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <onnxruntime_cxx_api.h>

using nlohmann::json;
struct Photo { int64_t width, height; std::vector<uint8_t> rgb; };
void require(bool holds, const std::string& problem) { if (!holds) throw std::runtime_error(problem); }

Photo read_pixels(std::ifstream file, int64_t width, int64_t height) {
  require(std::min(width, height) > 0 && width <= 150000000 / height, "is empty, or over 150 megapixels.");
  Photo photo{width, height, std::vector<uint8_t>(3 * width * height)};
  require(bool(file.read(reinterpret_cast<char*>(photo.rgb.data()), photo.rgb.size())), "is cut off.");
  return photo;
}

Photo read_ppm(std::ifstream file) {
  int64_t width = 0, height = 0, white = 0;
  const bool is_ppm = file.get() == 'P' && file.get() == '6' && (file >> width >> height >> white).ignore();
  require(is_ppm && white == 255, "is missing, or is not an 8-bit binary PPM file with no comment.");
  return read_pixels(std::move(file), width, height);
}

// Screens a photo in one call. Returns the numbers and the lists of fixed length, so no mask or centre line.
json screen(Ort::Session& session, const json& labels, Photo photo) {
  const int64_t shape[] = {photo.height, photo.width, 3};
  auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  auto pixels = Ort::Value::CreateTensor(memory, photo.rgb.data(), photo.rgb.size(), shape, 3);
  const auto names = session.GetOutputNames();
  std::vector<const char*> input{"photo"}, wanted;
  for (const auto& name : names) wanted.push_back(name.c_str());
  auto values = session.Run(Ort::RunOptions{}, input.data(), &pixels, 1, wanted.data(), wanted.size());
  json outputs;
  for (size_t at = 0; at < names.size(); at++) {
    const auto axes = session.GetOutputTypeInfo(at).GetTensorTypeAndShapeInfo().GetShape();
    if (axes.size() > 1 || (axes.size() == 1 && axes[0] < 0)) continue;
    const auto info = values[at].GetTensorTypeAndShapeInfo();
    auto keep = [&](auto* data) { outputs[names[at]] = std::vector(data, data + info.GetElementCount()); };
    if (info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) keep(values[at].GetTensorData<float>());
    if (info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32) keep(values[at].GetTensorData<int32_t>());
    if (info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8) keep(values[at].GetTensorData<uint8_t>());
  }
  require(outputs.at("not_finite")[0] == 0, "has no result: a network gave a value that is not a number.");
  if (size_t refusal = outputs.at("refusal")[0]) throw std::runtime_error(labels.at("refusals").at(refusal));
  return outputs;
}

void check(const json& outputs, const json& golden) {
  for (const char* kind : {"checks", "decisions"})
    for (const json& each : golden.value(kind, json::array())) {
      const std::string name = each.at("tensor");
      const json &found = outputs.at(name), &expected = each.at("expected"), &limit = each.at("tolerance");
      bool passes = found.size() == expected.size();
      for (size_t i = 0; passes && i < found.size(); i++)
        passes = std::abs(double(found[i]) - double(expected[i])) <= (limit.is_array() ? limit[i] : limit);
      require(passes, "fails the self-test here, so do not screen: " + name + " is " + found.dump());
    }
}

int main(int count, char** words) {
  if (count < 3) return std::cerr << "usage: screen MODEL.onnx BUNDLE [PHOTO.ppm ...]\n", 2;
  std::string subject = words[1], bundle = words[2] + std::string("/");
  auto open = [&](const std::string& path) { return std::ifstream(subject = path, std::ios::binary); };
  try {
    setenv("ORT_DISABLE_TELEMETRY", "1", 1);
    Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
    Ort::SessionOptions options;
    options.DisableMemPattern();  // or memory would grow with each new photo size
    Ort::Session session(environment, words[1], options);
    Ort::AllocatorWithDefaultOptions allocator;
    const auto text = session.GetModelMetadata().LookupCustomMetadataMapAllocated("labels", allocator);
    require(bool(text), "is not a file that `edgeretina mobile --single-file` wrote.");
    require(bool(open(bundle + "golden/golden.json")), "is missing. Give the folder that holds golden/.");
    const json labels = json::parse(text.get()), golden = json::parse(open(subject));
    auto read = [&](const json& picture) {
      return read_pixels(open(bundle + std::string(picture["file"])), picture["width"], picture["height"]);
    };
    Photo photo = read(golden.at("photo"));
    check(screen(session, labels, photo), golden);
    if (golden.contains("diseased")) {
      const json& place = golden["diseased"].at("patch");
      const Photo patch = read(place);
      const int64_t row = 3 * patch.width, top = place.at("top"), left = place.at("left");
      for (int64_t at = 0; at < row * patch.height; at++)
        photo.rgb.at(3 * ((top + at / row) * photo.width + left) + at % row) = patch.rgb[at];
      check(screen(session, labels, photo), golden["diseased"]);
    }
    for (int at = 3; at < count; at++) {
      const json outputs = screen(session, labels, read_ppm(open(words[at])));
      const size_t outcome = outputs.at("outcome")[0];
      std::cout << json{{"outcome", labels.at("outcomes").at(outcome)}, {"outputs", outputs}} << std::endl;
    }
  } catch (const std::exception& error) {
    return std::cerr << subject << " " << error.what() << "\n", 1;
  }
}
