//! Job specs: a refusal says why, and a valid spec is stored and read back the same.
#![no_main]

use wire::spec::JobSpec;

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    match JobSpec::read(json).and_then(|spec| spec.validate().map(|()| spec)) {
        Ok(spec) => {
            assert!(spec.worker_ranks() > 0);
            assert!(!spec.display_name().contains(char::is_control));
            let stored = serde_json::to_vec(&spec).unwrap();
            assert_eq!(JobSpec::read(&stored).unwrap(), spec);
        }
        Err(error) => assert!(!error.message.is_empty()),
    }
});
