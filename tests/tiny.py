"""Real architectures and processors with tiny random weights, on SmolVLM2's vocabulary."""

import torch
import transformers as t

PACKED_VIDEO = ["smolvlm", "qwen2_5_vl", "qwen3_vl"]
PACKED_TEXT = ["llama", "qwen2", "qwen3"]

SOURCE = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
SMALL = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
TEXT = SMALL | {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16}
MARKS = ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
MARK_IDS = ["vision_start_token_id", "vision_end_token_id", "image_token_id", "video_token_id"]
CHAT = """\
{% for message in messages %}<|im_start|>{{ message.role }}
{% if message.content is string %}{{ message.content }}{% else %}{% for part in message.content %}\
{% if part.type == 'text' %}{{ part.text }}\
{% elif part.type.startswith('video') %}<|vision_start|><|video_pad|><|vision_end|>\
{% else %}<|vision_start|><|image_pad|><|vision_end|>{% endif %}{% endfor %}{% endif %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def write(family, folder):
    config, processor = {"smolvlm": _smolvlm, "llava": _llava}.get(family, _chat_ml)(family)
    watches = hasattr(config, "vision_config")
    config.get_text_config().initializer_range = config.initializer_range = 0.2
    torch.manual_seed(0)
    model = (t.AutoModelForImageTextToText if watches else t.AutoModelForCausalLM).from_config(
        config
    )
    # Published weights were trained in bfloat16, and the CPU's fast path relies on that.
    model.bfloat16().float().save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def write_blip(folder):
    text = SMALL | {"num_attention_heads": 2, "encoder_hidden_size": 32, "initializer_range": 0.2}
    vision = SMALL | {"num_attention_heads": 2, "image_size": 32, "initializer_range": 0.2}
    torch.manual_seed(0)
    config = t.BlipConfig(text_config=text, vision_config=vision, initializer_range=0.2)
    t.BlipForQuestionAnswering(config).save_pretrained(folder)
    processor = t.BlipProcessor.from_pretrained("Salesforce/blip-vqa-base")
    processor.image_processor.size = {"height": 32, "width": 32}
    processor.save_pretrained(folder)
    return folder


def write_7b(folder):
    """Qwen2.5-VL-7B's published shape, for timing on a GPU: 8.3 billion weights, 17 GB."""
    tiny, processor = _chat_ml("qwen2_5_vl")
    processor.video_processor.size["longest_edge"] = 12845056
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]}
    text = {"hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28}
    text |= {"num_attention_heads": 28, "num_key_value_heads": 4, "rope_parameters": rope}
    text |= {"vocab_size": 152064, "max_position_embeddings": 128000, "bos_token_id": None}
    config = t.Qwen2_5_VLConfig(
        text_config=text | {"eos_token_id": tiny.text_config.eos_token_id},
        vision_config={"hidden_size": 1280, "intermediate_size": 3420, "tokens_per_second": 2},
        **{name: getattr(tiny, name) for name in MARK_IDS},
    )
    torch.manual_seed(0)
    t.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def _smolvlm(_):
    config, processor = (
        t.AutoConfig.from_pretrained(SOURCE),
        t.AutoProcessor.from_pretrained(SOURCE),
    )
    config.text_config.update(TEXT)
    config.vision_config.update(SMALL | {"num_attention_heads": 2, "image_size": 128})
    for each in (processor.video_processor, processor.image_processor):
        each.max_image_size = {"longest_edge": 128}
    processor.image_seq_len = 4
    return config, processor


def _tokenizer():
    own = t.AutoTokenizer.from_pretrained(SOURCE).backend_tokenizer
    tokenizer = t.PreTrainedTokenizerFast(
        tokenizer_object=own, eos_token="<|im_end|>", pad_token="<|endoftext|>", chat_template=CHAT
    )
    tokenizer.add_tokens(MARKS, special_tokens=True)
    ends = {"bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    return tokenizer, TEXT | ends | {"vocab_size": len(tokenizer)}


def _chat_ml(family):
    tokenizer, text = _tokenizer()
    if not family.endswith("_vl"):
        return t.AutoConfig.for_model(family, **text), tokenizer
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 2, 2]}
    vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 64, "num_heads": 2}
    if family == "qwen2_5_vl":
        kind, patches = t.Qwen2_5_VLProcessor, {}
        vision["fullatt_block_indexes"], videos = [1], t.Qwen2VLVideoProcessor(min_pixels=3136)
    else:
        kind, patches = t.Qwen3VLProcessor, {"patch_size": 16}
        vision["deepstack_visual_indexes"], videos = (
            [0, 1],
            t.Qwen3VLVideoProcessor(size={"shortest_edge": 4096, "longest_edge": 25165824}),
        )
    config = t.AutoConfig.for_model(
        family,
        text_config=text | {"rope_parameters": rope},
        vision_config=vision | {"out_hidden_size": 32, "initializer_range": 0.2},
        **dict(zip(MARK_IDS, tokenizer.convert_tokens_to_ids(MARKS), strict=True)),
    )
    return config, kind(t.Qwen2VLImageProcessor(**patches), tokenizer, videos, chat_template=CHAT)


def _llava(_):
    """A family with no fast path, whose processor takes images and no video."""
    tokenizer, text = _tokenizer()
    vision = t.CLIPVisionConfig(**SMALL, num_attention_heads=2, image_size=32, patch_size=16)
    image = tokenizer.convert_tokens_to_ids(MARKS[2])
    config = t.LlavaConfig(
        vision_config=vision, text_config=t.LlamaConfig(**text), image_token_index=image
    )
    images = t.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    options = {"image_token": MARKS[2], "num_additional_image_tokens": 1, "chat_template": CHAT}
    return config, t.LlavaProcessor(images, tokenizer, 16, "default", **options)
