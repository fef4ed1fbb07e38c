//! Calls of librdkafka that the rdkafka crate does not wrap.

use std::ffi::CString;

use rdkafka::ClientContext;
use rdkafka::bindings as c;
use rdkafka::client::Client;

use super::REQUEST_TIMEOUT;

/// A partition's end as of its last fetch, at no cost of a request.
pub fn heard_end<C: ClientContext>(client: &Client<C>, topic: &str, partition: i32) -> Option<i64> {
    let name = CString::new(topic).ok()?;
    let (mut first, mut end) = (-1, -1);
    // SAFETY: the client, the name and both numbers outlive the call.
    unsafe {
        let client = client.native_ptr();
        c::rd_kafka_get_watermark_offsets(
            client,
            name.as_ptr(),
            partition,
            &raw mut first,
            &raw mut end,
        );
    }
    (end >= 0).then_some(end)
}

/// What tells a re-created topic from the old one.
/// `None` if the brokers do not answer or know no such topic. Brokers before 2.8 give zeros.
pub fn topic_id<C: ClientContext>(client: &Client<C>, topic: &str) -> Option<String> {
    let name = CString::new(topic).ok()?;
    let timeout = REQUEST_TIMEOUT.as_millis() as i32;
    // SAFETY: the client outlives the calls. The request copies the names. Each object made here
    // is destroyed once, after its last use, and a late answer to a destroyed queue is dropped.
    unsafe {
        let queue = c::rd_kafka_queue_new(client.native_ptr());
        let names = c::rd_kafka_TopicCollection_of_topic_names([name.as_ptr()].as_mut_ptr(), 1);
        c::rd_kafka_DescribeTopics(client.native_ptr(), names, std::ptr::null(), queue);
        c::rd_kafka_TopicCollection_destroy(names);
        let event = c::rd_kafka_queue_poll(queue, timeout);
        let mut id = None;
        if !event.is_null() {
            id = read_id(event);
            c::rd_kafka_event_destroy(event);
        }
        c::rd_kafka_queue_destroy(queue);
        id
    }
}

/// # Safety
///
/// `event` must be a live event.
unsafe fn read_id(event: *mut c::rd_kafka_event_t) -> Option<String> {
    // SAFETY: all pointers are owned by the event, and each is checked before it is followed.
    unsafe {
        let result = c::rd_kafka_event_DescribeTopics_result(event);
        if result.is_null() || c::rd_kafka_event_error(event) as i32 != 0 {
            return None;
        }
        let mut count = 0;
        let topics = c::rd_kafka_DescribeTopics_result_topics(result, &raw mut count);
        if count != 1 || !c::rd_kafka_TopicDescription_error(*topics).is_null() {
            return None;
        }
        let id = c::rd_kafka_TopicDescription_topic_id(*topics);
        let high = c::rd_kafka_Uuid_most_significant_bits(id);
        let low = c::rd_kafka_Uuid_least_significant_bits(id);
        Some(format!("{high:016x}{low:016x}"))
    }
}
